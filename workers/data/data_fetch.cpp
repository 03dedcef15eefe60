#include "workers/data/data_fetch.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <utility>

#include "base/errors.hpp"
#include "base/quiet_thread.hpp"
#include "base/text.hpp"
#include "queue/model/data_sets.hpp"
#include "workers/data/data_update.hpp"

namespace jobq::workers {
namespace {

enum class Whereabouts : std::uint8_t { nowhere, here, on_the_queues_host };

Whereabouts find_data(Pipe& pipe, const protocol::Parcel& parcel, const std::stop_token& stop) {
  // A shared folder may change between the two hosts' looks at it.
  for (int tries = 0; tries < 3; ++tries) {
    const auto found = Pipe::Turn(pipe, stop).ask<protocol::DataFound>(protocol::FindData{parcel});
    if (!found.exists) {
      return Whereabouts::nowhere;
    }
    if (found.landmarks.empty() ||
        !std::ranges::all_of(found.landmarks, &FolderIdentity::is_here)) {
      break;
    }
    if (std::ranges::all_of(found.landmarks, &FolderIdentity::is_surely_here)) {
      return Whereabouts::here;
    }
  }
  return Whereabouts::on_the_queues_host;
}

}  // namespace

DataFetch::DataFetch(EventLoop& loop, DataCopies& copies, const protocol::Start& start,
                     Callbacks callbacks)
    : loop_(loop),
      copies_(copies),
      run_(start.id),
      callbacks_(std::move(callbacks)),
      thread_(quiet_thread([this, sources = sources_of(start)](const std::stop_token& stop) {
        std::optional<Exit> failure;
        for (auto source = sources.begin(); source != sources.end() && !failure; ++source) {
          failure = persist(*source, stop);
        }
        loop_.post([this, failure] { callbacks_.fetched(places_, failure); });
      })) {}

DataFetch::~DataFetch() {
  thread_ = {};
  // The sweep goes by this, and a task may have run for longer than a copy is kept.
  for (const fs::path& folder : used_) {
    std::error_code purged;
    fs::last_write_time(folder, fs::file_time_type::clock::now(), purged);
  }
  if (!used_.empty()) {
    copies_.mirror().tidy_soon();
  }
}

std::optional<Exit> DataFetch::persist(const std::string& source, const std::stop_token& stop) {
  const std::string lead = "cannot fetch the data " + quote(source) + ": ";
  for (Millis pause{100}; !stop.stop_requested(); pause = std::min(2 * pause, Millis(2000))) {
    try {
      place(source, stop);
      return std::nullopt;
    } catch (const UserError& error) {
      return Exit{.intervention = Outcome::failed, .detail = lead + error.what()};
    } catch (const std::system_error& error) {
      return Exit{.intervention = Outcome::lost, .detail = lead + error.what()};
    } catch (const std::exception& error) {
      show(source, std::string("is held up: ") + error.what());
    }
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(lock, stop, pause, [] { return false; });
  }
  return Exit{.intervention = Outcome::stopped};
}

void DataFetch::place(const std::string& source, const std::stop_token& stop) {
  // The sources are sorted, so one that holds this one has come before it.
  for (const auto& [outer, path] : places_) {
    const std::optional<std::string> rest = path_after(outer, source);
    if (std::error_code missing; rest && fs::exists(path + *rest, missing)) {
      places_[source] = path + *rest;
      return;
    }
  }
  Mirror& mirror = copies_.mirror();
  const protocol::Parcel parcel{.run = run_, .path = source};
  const Whereabouts whereabouts = find_data(mirror.transfers().pipe(), parcel, stop);
  if (whereabouts == Whereabouts::nowhere) {
    return;
  }
  if (whereabouts == Whereabouts::here) {
    places_[source] = source;
  } else {
    mirror.remake_if_purged();
    if (!locks_) {
      locks_ = mirror.new_locks();
    }
    places_[source] = DataUpdate(mirror, parcel, stop, [&](const std::string& news) {
                        show(source, news);
                      }).run(*locks_);
    used_.push_back(mirror.storage().resolve(DataCopy::path_of(source)));
  }
  copies_.note_held(source, whereabouts != Whereabouts::here);
}

void DataFetch::show(const std::string& source, const std::string& news) {
  const std::string text = "its data " + quote(source) + " " + news;
  if (std::exchange(last_shown_, text) != text) {
    loop_.post([this, text] { callbacks_.progressed(text); });
  }
}

}  // namespace jobq::workers
