#include "workers/data/data_copies.hpp"

#include <utility>

#include "base/text.hpp"
#include "queue/model/data_sets.hpp"
#include "workers/data/data_copy.hpp"

namespace jobq::workers {
namespace {

/// Of each kind. They travel in every exchange.
constexpr std::size_t most_sources_told = 200;

}  // namespace

DataCopies::DataCopies(storage::Storage storage,
                       std::function<std::unique_ptr<Mirror>()> make_mirror)
    : storage_(std::move(storage)), make_mirror_(std::move(make_mirror)) {
  if (std::error_code none; !fs::is_empty(storage_.resolve(DataCopy::all), none) && !none) {
    static_cast<void>(mirror());
  }
}

Mirror& DataCopies::mirror() {
  const std::scoped_lock lock(mutex_);
  if (mirror_ == nullptr) {
    own_mirror_ = make_mirror_();
    mirror_ = own_mirror_.get();
  }
  return *mirror_;
}

std::set<std::string> DataCopies::held() {
  const std::scoped_lock lock(mutex_);
  // The host's other workers fetch and evict too.
  if (const Millis now = system_clock().uptime(); now >= look_again_at_) {
    look_again_at_ = now + std::chrono::seconds(5);
    copied_.clear();
    try {
      std::error_code none;
      for (const auto& copy : fs::directory_iterator(storage_.resolve(DataCopy::all), none)) {
        if (auto source = read_file(copy.path() / "source");
            source && copied_.size() < most_sources_told) {
          copied_.insert(std::move(*source));
        }
      }
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): it is only a preference.
    }
  }
  std::set<std::string> all = copied_;
  all.insert(seen_.begin(), seen_.end());
  return all;
}

void DataCopies::note_held(const std::string& source, bool is_copy) {
  const std::scoped_lock lock(mutex_);
  if (is_copy) {
    look_again_at_ = Millis(0);
    return;
  }
  if (seen_.size() == most_sources_told) {
    seen_.erase(seen_.begin());
  }
  seen_.insert(source);
}

std::optional<std::string> DataCopies::original_of(const std::string& path,
                                                   const std::string& source) const {
  const std::optional<std::string> rest =
      path_after(storage_.resolve(DataCopy::path_of(source)).native(), path);
  // It begins with "versions", the version's name, and the source's own.
  const std::vector<std::string> steps = nonempty_parts(rest.value_or(""), '/');
  if (steps.size() < 3) {
    return std::nullopt;
  }
  return steps.size() == 3 ? source : source + "/" + join({steps.begin() + 3, steps.end()}, "/");
}

}  // namespace jobq::workers
