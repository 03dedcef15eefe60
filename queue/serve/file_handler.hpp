#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "queue/protocol/tree_receiver.hpp"
#include "queue/protocol/tree_sender.hpp"
#include "queue/serve/data_handler.hpp"
#include "queue/store/runs/admission.hpp"

namespace jobq::serve {

/// The queue's end of the pipe for files. A run reads what it was given and writes what is its own,
/// and only while it is open.
class FileHandler {
 public:
  FileHandler(protocol::Channel& channel, store::Store& store, const store::Admission& admission)
      : channel_(channel), store_(store), admission_(admission) {}

  void answer_next();

 private:
  struct Transfer {
    /// Of a download that has yet to be told what is wanted.
    protocol::Tree listed;
    std::optional<protocol::TreeSender> sender;
    std::optional<protocol::TreeReceiver> receiver;
    std::vector<std::string> left_out;
    std::int64_t last_used = 0;
  };

  protocol::Message answer(const protocol::Fetch& fetch);
  protocol::Message answer(protocol::SendMore& more);
  protocol::Message answer(protocol::Deliver& delivery);
  protocol::Message answer(const protocol::TakeMore& more);
  protocol::Message answer(const protocol::LogPiece& piece, std::string_view bytes);
  protocol::Message answer(const protocol::Survey& survey);

  /// Throws unless the run is open and the storage is there.
  storage::Storage storage_for(const RunId& run);
  void leave_out_the_queue(const fs::path& folder, protocol::Tree& tree) const;
  void begin(const protocol::Parcel& parcel, Transfer transfer);
  Transfer& resume(const protocol::Parcel& parcel);

  protocol::Channel& channel_;
  store::Store& store_;
  const store::Admission& admission_;
  DataHandler data_{channel_, store_, admission_};
  std::map<protocol::Parcel, Transfer> transfers_;
  std::int64_t uses_ = 0;
};

}  // namespace jobq::serve
