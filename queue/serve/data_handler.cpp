#include "queue/serve/data_handler.hpp"

#include <algorithm>
#include <deque>
#include <stdexcept>

#include "base/errors.hpp"
#include "queue/store/tasks/task_data.hpp"

namespace jobq::serve {
namespace {

constexpr std::size_t most_senders = 64;

/// The source, and a place on each other file system that its links and mounts lead to: a host may
/// share a folder of links, and not their targets. Only the top of it is searched, to stay quick.
std::vector<FolderIdentity> landmarks_of(const fs::path& source) {
  constexpr int most_in_a_folder = 200;
  constexpr std::size_t most_links = 32;
  const std::optional<FolderIdentity> top = FolderIdentity::of(source);
  if (!top) {
    return {};
  }
  std::vector<FolderIdentity> landmarks{*top};
  std::set<dev_t> devices{top->device};
  std::deque<fs::path> folders{source};
  for (int left = 5 * most_in_a_folder; left > 0 && !folders.empty(); folders.pop_front()) {
    std::error_code unreadable;
    fs::directory_iterator entry(folders.front(), unreadable);
    for (int seen = 0; seen < most_in_a_folder && entry != fs::directory_iterator();
         ++seen, --left, entry.increment(unreadable)) {
      const bool is_link = entry->is_symlink(unreadable);
      struct stat status{};
      if ((!is_link && !entry->is_directory(unreadable)) ||
          ::stat(entry->path().c_str(), &status) != 0) {
        continue;
      }
      if (devices.insert(status.st_dev).second || (is_link && landmarks.size() < most_links)) {
        landmarks.push_back(FolderIdentity::of(entry->path()).value_or(*top));
      }
      if (!is_link) {
        folders.push_back(entry->path());
      }
    }
  }
  return landmarks;
}

}  // namespace

protocol::Message DataHandler::answer(const protocol::FindData& find) {
  require_given(find.parcel);
  const fs::path source = find.parcel.path;
  std::error_code missing;
  const fs::file_status status = fs::status(source, missing);
  protocol::DataFound found{.exists = fs::is_directory(status) || fs::is_regular_file(status)};
  if (found.exists && !admission_.is_rented) {
    found.landmarks = landmarks_of(source);
  }
  return found;
}

protocol::Message DataHandler::answer(const protocol::ScanData& scan) {
  if (scan.is_first) {
    require_given(scan.parcel);
    std::erase_if(senders_, [&](const auto& entry) {
      return entry.first == scan.parcel ||
             !store::holds_open_run(store_, admission_, entry.first.run);
    });
    if (senders_.size() >= most_senders) {
      throw std::runtime_error("many other data sets are on their way to this host");
    }
    senders_.try_emplace(scan.parcel, scan.parcel.path,
                         protocol::inodes_of_queue(store_.paths(), store_.storage()),
                         store_.paths().local());
  }
  return sender_of(scan.parcel).scan_more();
}

protocol::Message DataHandler::answer(const protocol::SendListing& request) {
  sender_of(request.parcel).send(request, channel_);
  return protocol::DataSent{};
}

protocol::Message DataHandler::answer(const protocol::SendData& request) {
  return sender_of(request.parcel).send(request, channel_);
}

protocol::Message DataHandler::answer(const protocol::ForgetData& forget) {
  senders_.erase(forget.parcel);
  return protocol::DataSent{};
}

void DataHandler::require_open(const RunId& run) {
  // Not final: a run that was given up may be taken up again.
  if (!store::holds_open_run(store_, admission_, run)) {
    throw std::runtime_error("the attempt is not this worker's just now");
  }
}

void DataHandler::require_given(const protocol::Parcel& parcel) {
  require_open(parcel.run);
  const DataSets data = store::data_of(store_.database(), parcel.run.task);
  if (!parcel.path.starts_with('/') ||
      std::ranges::count(data, parcel.path, &DataSets::value_type::second) == 0) {
    throw UserError("the task was not given it");
  }
}

DataSender& DataHandler::sender_of(const protocol::Parcel& parcel) {
  require_open(parcel.run);
  const auto found = senders_.find(parcel);
  if (found == senders_.end()) {
    throw std::runtime_error("the transfer was cut off");
  }
  return found->second;
}

}  // namespace jobq::serve
