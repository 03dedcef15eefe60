#pragma once

#include <functional>
#include <stop_token>
#include <string>

#include "queue/protocol/checksum.hpp"
#include "workers/data/data_copy.hpp"
#include "workers/data/data_receiver.hpp"

namespace jobq::workers {

/// Brings this host's copy of one data set up to date, for one run.
///
/// It throws UserError if the data cannot be had, and std::system_error if this host cannot keep
/// it. After any other exception try again: what has arrived is not sent twice.
class DataUpdate {
 public:
  /// `show` is often told what is going on.
  DataUpdate(Mirror& mirror, protocol::Parcel parcel, std::stop_token stop,
             std::function<void(const std::string&)> show);

  /// Returns where the data set is. It stays as it is for as long as `holder` lives.
  fs::path run(const PathLocks& holder);

 private:
  void await_turn(const PathLocks& locks);
  DataCopy::Current compare_and_fetch();
  protocol::DataScanned scan();
  std::uint64_t digest_of(const std::string& version);
  /// Returns the file of the source that changed meanwhile, if one did.
  std::string fill(const std::string& partial, const protocol::DataScanned& scanned,
                   bool accepts_growth);
  File fetch_listing(std::int64_t size);
  void lay_out(DataReceiver& receiver, const std::string& partial);
  void require_room(const DataReceiver& receiver);
  /// One turn on the pipe.
  protocol::DataSent ask(const protocol::Message& request,
                         const std::function<void(std::string_view)>& take);
  /// Publishes only now and then.
  void report(const std::function<std::string()>& describe);
  /// Also for the runs that wait for this update.
  void publish(const std::string& news);

  Mirror& mirror_;
  protocol::Parcel parcel_;
  std::stop_token stop_;
  std::function<void(const std::string&)> show_;
  DataCopy copy_;
  std::int64_t turn_bytes_ = protocol::piece_bytes;
  Millis reported_at_;
};

}  // namespace jobq::workers
