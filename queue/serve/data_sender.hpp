#pragma once

#include <optional>
#include <set>

#include "queue/protocol/conversation.hpp"
#include "queue/protocol/data_walk.hpp"

namespace jobq::serve {

/// Lists one data set, and then sends files from that listing, so the other end names no path.
/// Each call is short, to let the pipe's other traffic pass. UserError means that asking again will
/// not help.
class DataSender {
 public:
  /// The listing is kept on the disk of `scratch`.
  DataSender(const fs::path& source, std::set<protocol::Inode> left_out, const fs::path& scratch);
  DataSender(const DataSender&) = delete;
  DataSender& operator=(const DataSender&) = delete;
  ~DataSender() = default;

  protocol::DataScanned scan_more();
  void send(const protocol::SendListing& request, protocol::Channel& channel) const;
  protocol::DataSent send(const protocol::SendData& request, protocol::Channel& channel);

 private:
  const protocol::TreeEntry& file_at(std::int64_t index);

  fs::path source_;
  protocol::DataWalk walk_;
  protocol::DataScanned scanned_;
  File listing_;
  protocol::ListingReader reader_{listing_};
  protocol::TreeEntry last_read_;
};

}  // namespace jobq::serve
