#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "queue/protocol/tree_receiver.hpp"
#include "queue/protocol/tree_sender.hpp"
#include "queue/store/runs/admission.hpp"

namespace jobq {

/// The queue's end of the pipe for files. A run reads what it was given and writes what is its own,
/// and only while it is open.
class FileHandler {
 public:
  FileHandler(Channel& channel, Store& store, const Admission& admission)
      : channel_(channel), store_(store), admission_(admission) {}

  void answer_next();

 private:
  struct Transfer {
    /// Of a download that has yet to be told what is wanted.
    Tree listed;
    std::optional<TreeSender> sender;
    std::optional<TreeReceiver> receiver;
    std::vector<std::string> left_out;
    std::int64_t last_used = 0;
  };

  Message answer(const Fetch& fetch);
  Message answer(SendMore& more);
  Message answer(Deliver& delivery);
  Message answer(const TakeMore& more);
  Message answer(const LogPiece& piece, std::string_view bytes);
  Message answer(const Survey& survey);

  /// Throws unless the run is open and the storage is there.
  Storage storage_for(const RunId& run);
  void leave_out_the_queue(const fs::path& folder, Tree& tree) const;
  void begin(const Parcel& parcel, Transfer transfer);
  Transfer& resume(const Parcel& parcel);

  Channel& channel_;
  Store& store_;
  const Admission& admission_;
  std::map<Parcel, Transfer> transfers_;
  std::int64_t uses_ = 0;
};

}  // namespace jobq
