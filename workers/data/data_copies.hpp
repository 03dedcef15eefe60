#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "workers/mirror/mirror.hpp"

namespace jobq::workers {

/// The data sets of a worker that is not on the queue's host. Any thread may use it.
class DataCopies {
 public:
  explicit DataCopies(Mirror& mirror) : storage_(mirror.storage()), mirror_(&mirror) {}
  /// For a worker that sees the queue's storage, and so needs a mirror for nothing else. It is
  /// made when the first data set is wanted, or at once if there are old copies to evict.
  DataCopies(storage::Storage storage, std::function<std::unique_ptr<Mirror>()> make_mirror);

  [[nodiscard]] Mirror& mirror();

  /// The sources of the copies here, and of those that this host has turned out to see.
  [[nodiscard]] std::set<std::string> held();
  void note_held(const std::string& source, bool is_copy);

  /// What `path` stands for on the queue's host, if it lies in a copy of `source`.
  [[nodiscard]] std::optional<std::string> original_of(const std::string& path,
                                                       const std::string& source) const;

 private:
  storage::Storage storage_;
  std::function<std::unique_ptr<Mirror>()> make_mirror_;

  std::mutex mutex_;
  std::unique_ptr<Mirror> own_mirror_;
  Mirror* mirror_ = nullptr;
  std::set<std::string> seen_;
  std::set<std::string> copied_;
  Millis look_again_at_{0};
};

}  // namespace jobq::workers
