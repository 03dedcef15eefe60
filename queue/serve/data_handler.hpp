#pragma once

#include <map>

#include "queue/serve/data_sender.hpp"
#include "queue/store/runs/admission.hpp"

namespace jobq::serve {

/// The queue's end of the transfers of data sets. A run gets only those that its task was given,
/// and only while it is open.
class DataHandler {
 public:
  DataHandler(protocol::Channel& channel, store::Store& store, const store::Admission& admission)
      : channel_(channel), store_(store), admission_(admission) {}

  protocol::Message answer(const protocol::FindData& find);
  protocol::Message answer(const protocol::ScanData& scan);
  protocol::Message answer(const protocol::SendListing& request);
  protocol::Message answer(const protocol::SendData& request);
  protocol::Message answer(const protocol::ForgetData& forget);

 private:
  void require_open(const RunId& run);
  void require_given(const protocol::Parcel& parcel);
  DataSender& sender_of(const protocol::Parcel& parcel);

  protocol::Channel& channel_;
  store::Store& store_;
  const store::Admission& admission_;
  std::map<protocol::Parcel, DataSender> senders_;
};

}  // namespace jobq::serve
