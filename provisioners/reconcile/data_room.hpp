#pragma once

#include <map>
#include <set>
#include <string>

#include "provisioners/reconcile/situation.hpp"
#include "queue/protocol/data_walk.hpp"

namespace jobq::provisioners {

/// The data sets of the tasks that a machine would be rented for. Empty for any other pool.
class DataRoom {
 public:
  DataRoom(store::Store& store, const Situation& situation, const store::MachinePurpose& purpose);

  /// Throws UserError if those of a task cannot be read, or would not fit on the pool's disk. It
  /// may take seconds, and any thread may call it.
  void require() const;

  bool operator==(const DataRoom&) const = default;

 private:
  std::string pool_;
  std::int64_t disk_;
  std::set<protocol::Inode> left_out_;
  /// Each different set of sources, with the first task that has it.
  std::map<std::set<std::string>, TaskId> tasks_;
};

}  // namespace jobq::provisioners
