#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "queue/protocol/conversation.hpp"

namespace jobq::workers {

/// Fills a folder with what a listing names. What an earlier try has left there is kept, and so is
/// the start of a large file. Nothing is synced. Calls throw std::system_error.
class DataReceiver {
 public:
  /// `listing` must outlive it. Large files grow in `parts`, on the same file system.
  DataReceiver(const File& listing, fs::path target, fs::path parts);

  /// First, until it returns false: makes the next entry, unless its bytes have to be sent. A file
  /// that one of the `earlier` folders has becomes a hard link to that.
  bool lay_out_next(const std::vector<fs::path>& earlier);

  [[nodiscard]] std::int64_t files_left() const { return files_left_; }
  [[nodiscard]] std::int64_t bytes_left() const { return bytes_left_; }

  /// What to ask for next, so that it takes about as long as `bytes` of one file. It has no parcel.
  protocol::SendData next_request(std::int64_t bytes);
  void take(std::string_view bytes);

 private:
  struct Wanted {
    std::int64_t index = 0;
    protocol::TreeEntry entry;
    std::int64_t received = 0;
  };

  bool find_file(const protocol::TreeEntry& entry, const std::vector<fs::path>& earlier) const;
  [[nodiscard]] fs::path growing(const protocol::TreeEntry& entry) const;
  [[nodiscard]] std::int64_t bytes_here(const protocol::TreeEntry& entry) const;
  bool queue_another();
  void open_file(const protocol::TreeEntry& entry, std::int64_t received);
  void close_file(const protocol::TreeEntry& entry);

  fs::path target_;
  fs::path parts_;
  protocol::ListingReader to_lay_out_;
  protocol::ListingReader to_ask_for_;
  std::vector<bool> is_wanted_;
  std::int64_t files_left_ = 0;
  std::int64_t bytes_left_ = 0;
  std::deque<Wanted> queued_;
  /// Of the first of those.
  File file_;
};

}  // namespace jobq::workers
