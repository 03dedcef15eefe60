#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/folder_identity.hpp"
#include "queue/protocol/channel.hpp"
#include "queue/protocol/data_listing.hpp"
#include "queue/protocol/messages.hpp"
#include "queue/protocol/tree.hpp"

// What a worker on another host and `jq serve` say down their two pipes. The worker asks, one thing
// at a time, and any question may be answered with a Refusal.

namespace jobq::protocol {

/// Adding a field with a harmless default, or a message at the end of `Message`, does not raise it.
inline constexpr int protocol_version = 1;

enum class Purpose : std::uint8_t { exchanges, files };

constexpr auto enumerator_names(Purpose) {
  return std::to_array<std::string_view>({"exchanges", "files"});
}

/// Opens each pipe, and is answered with a Welcome.
struct Greeting {
  int protocol = protocol_version;
  /// Of jobq.
  std::string version;
  Purpose purpose = Purpose::exchanges;
};

struct Welcome {
  std::string queue_id;
  /// As the queue's host sees it. Strangers are not told.
  std::string storage_root;
  /// Of a pool's machine.
  std::string pool;
  /// See Store::copy_name.
  std::string copy_name;
};

struct Refusal {
  std::string reason;
  /// Asking again will not help.
  bool is_final = false;
};

// The pipe for exchanges: Hello is answered with Joined, and Request with Reply.

struct Joined {
  WorkerId worker = 0;
};

/// Comes unasked: there may be something to start or stop.
struct Ring {};

// The pipe for files. Transfers go in short turns, so that a large one holds up no other.

/// For one worker.
inline constexpr int most_transfers_at_once = 16;

/// A folder in storage that a run reads or writes.
struct Parcel {
  RunId run;
  std::string path;

  auto operator<=>(const Parcel&) const = default;
};

/// Begins a download, and is answered with a Listing.
struct Fetch {
  Parcel parcel;
  /// For an upload: see TreeEntry::hash.
  bool wants_hashes = false;
};

struct Listing {
  Tree tree;
};

/// Is answered with Pieces, about as many bytes as it asks for, and then Done.
struct SendMore {
  Parcel parcel;
  /// In the first one only.
  std::vector<Want> wants;
  std::int64_t bytes = 0;
};

/// Begins an upload, and is answered with Wanted.
struct Deliver {
  Parcel parcel;
  Tree tree;
};

struct Wanted {
  std::vector<Want> wants;
};

/// Pieces follow, and then a Receipt.
struct TakeMore {
  Parcel parcel;
};

/// Is answered with Done. If all the files have come, they are in place by then.
struct Receipt {};

struct Done {
  /// Links that a stranger's machine may not make.
  std::vector<std::string> left_out;
};

/// Comes with the bytes, and is answered with LogSize.
struct LogPiece {
  RunId run;
  /// Where this part starts in the log, and these bytes in the part.
  std::int64_t part = 0;
  std::int64_t offset = 0;
  bool sync = false;
};

/// Of that part, now.
struct LogSize {
  std::int64_t size = 0;
};

/// Which of a host's copies are still of use? It is answered with Standings.
struct Survey {
  static constexpr std::size_t most_tasks = 200;

  std::vector<TaskId> tasks;
};

struct Standing {
  TaskId task = 0;
  /// The attempt that may yet record something; 0 if there is none.
  int open_attempt = 0;
  /// For each rank of that attempt, the offset up to which its checkpoints are recorded.
  std::vector<std::int64_t> checkpoints_recorded;
  std::string latest_checkpoint;
  bool has_output = false;
  /// It has succeeded, or has been pruned.
  bool is_done = false;
};

struct Standings {
  std::vector<Standing> tasks;
};

// Data sets, on the pipe for files. Here a Parcel's path is one of the sources in its run's Start.

/// Is answered with DataFound.
struct FindData {
  Parcel parcel;
};

struct DataFound {
  bool exists = false;
  /// A host that has all of these sees the data set itself. Strangers are told none.
  std::vector<FolderIdentity> landmarks;
};

/// Lists some more of it, and is answered with DataScanned.
struct ScanData {
  Parcel parcel;
  bool is_first = false;
};

struct DataScanned {
  DataTotals totals;
  /// Set once it has all been listed.
  std::optional<std::int64_t> listing_bytes;
};

/// Is answered with Pieces that carry this stretch of the listing, and then DataSent.
struct SendListing {
  Parcel parcel;
  std::int64_t offset = 0;
  std::int64_t bytes = 0;
};

/// The same for the files with these numbers in the listing, end to end. The numbers never fall,
/// also from one request to the next.
struct SendData {
  Parcel parcel;
  std::vector<std::int64_t> entries;
  /// In the first of them.
  std::int64_t offset = 0;
  /// At most, in all.
  std::int64_t bytes = 0;
  /// A file that has grown since it was listed does not count as changed.
  bool accepts_growth = false;
};

struct DataSent {
  /// A file that is no longer as it was listed. Nothing after it has been sent.
  std::string changed;
};

/// The listing is no longer needed. It is answered with DataSent.
struct ForgetData {
  Parcel parcel;
};

using Message = std::variant<Greeting, Welcome, Refusal, Hello, Joined, Request, Reply, Ring, Fetch,
                             Listing, SendMore, Deliver, Wanted, TakeMore, Piece, Receipt, Done,
                             LogPiece, LogSize, Survey, Standings, FindData, DataFound, ScanData,
                             DataScanned, SendListing, SendData, DataSent, ForgetData>;

std::string pack_message(const Message& message);

/// Throws PipeError for bytes that are no message.
Message unpack_message(std::string_view bytes);

}  // namespace jobq::protocol
