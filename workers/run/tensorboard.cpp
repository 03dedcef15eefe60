#include "workers/run/tensorboard.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <bit>
#include <format>
#include <system_error>

#include "workers/run/tensorboard_records.hpp"

namespace jobq::workers {
namespace {

/// The first byte of a field: its number in TensorBoard's .proto files, and its wire type.
namespace key {
constexpr char event_wall_time = 1 << 3 | 1;
constexpr char event_step = 2 << 3 | 0;
constexpr char event_file_version = 3 << 3 | 2;
constexpr char event_summary = 5 << 3 | 2;
constexpr char event_session_log = 7 << 3 | 2;
constexpr char summary_value = 1 << 3 | 2;
constexpr char value_tag = 1 << 3 | 2;
constexpr char value_simple_value = 2 << 3 | 5;
constexpr char session_log_status = 1 << 3 | 0;
}  // namespace key

constexpr std::string_view file_prefix = "events.out.tfevents.";
constexpr std::string_view file_infix = ".jobq-attempt-";

template <typename Unsigned>
std::string little_endian(Unsigned number) {
  std::string bytes;
  for (; bytes.size() < sizeof number; number >>= 8) {
    bytes += static_cast<char>(number & 0xFF);
  }
  return bytes;
}

std::string varint(std::uint64_t number) {
  std::string bytes;
  for (; number >= 0x80; number >>= 7) {
    bytes += static_cast<char>(number | 0x80);
  }
  return bytes + static_cast<char>(number);
}

std::string delimited(char field, const std::string& bytes) {
  return field + varint(bytes.size()) + bytes;
}

std::string masked_crc(const std::string& bytes) {
  return little_endian(record_checksum(bytes));
}

std::string record(Instant at, std::int64_t step, const std::string& content) {
  const double seconds = std::chrono::duration<double>(at.time_since_epoch()).count();
  const std::string event = key::event_wall_time +
                            little_endian(std::bit_cast<std::uint64_t>(seconds)) + key::event_step +
                            varint(static_cast<std::uint64_t>(step)) + content;
  const std::string length = little_endian(std::uint64_t{event.size()});
  return length + masked_crc(length) + event + masked_crc(event);
}

std::string point(const std::string& name, double value) {
  const std::string fields = delimited(key::value_tag, name) + key::value_simple_value +
                             little_endian(std::bit_cast<std::uint32_t>(static_cast<float>(value)));
  return delimited(key::event_summary, delimited(key::summary_value, fields));
}

/// Makes the Python readers drop what they have from the record's step on. The default reader does
/// so by itself when a step comes again.
std::string session_start() {
  return delimited(key::event_session_log, key::session_log_status + varint(1));
}

/// In batches, since a whole file's records would take many times its size.
void count_points(std::string_view file, std::map<std::string, std::int64_t>& points) {
  for (std::size_t at = 0; at < file.size();) {
    const ScalarRecords read = read_scalar_records(file.substr(at, longest_record));
    for (const ScalarRecord& earlier : read.records) {
      ++points[earlier.scalars.begin()->first];
    }
    at += read.end > 0 ? static_cast<std::size_t>(read.end) : file.size();
  }
}

}  // namespace

void TensorBoardWriter::add(const protocol::MetricsEvent& event, Instant now) {
  if (event.metrics.empty()) {
    return;
  }
  if (!file_) {
    open(now);
  }
  if (resuming_ && event.step) {
    append(record(now, *event.step, session_start()));
    resuming_ = false;
  }
  std::string records;
  for (const auto& [name, value] : event.metrics) {
    records += record(now, event.step.value_or(points_[name]++), point(name, value));
  }
  append(records);
}

bool TensorBoardWriter::has_named(const fs::path& file) {
  return file.filename().string().find(file_infix) != std::string::npos;
}

void TensorBoardWriter::open(Instant now) {
  fs::path folder = output_ / "tensorboard";
  if (run_.rank > 0) {
    folder /= std::format("rank-{}", run_.rank);
  }
  fs::create_directories(folder);
  // Readers take a folder's files in the order of their names.
  const auto seconds = std::chrono::floor<std::chrono::seconds>(claimed_at_.time_since_epoch());
  const std::string name =
      std::format("{}{:010}{}{:06}", file_prefix, seconds.count(), file_infix, run_.attempt);

  points_.clear();
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string other = entry.path().filename().string();
    if (other < name && has_named(entry)) {
      count_points(read_file(entry.path()).value_or(""), points_);
    }
  }
  resuming_ = !points_.empty();

  File file = File::open(folder / name, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND);
  file.write(record(now, 0, delimited(key::event_file_version, "brain.Event:2")));
  if (!resuming_) {
    file.write(record(now, 0, session_start()));  // Readers do not act on the first one.
  }
  file_ = std::move(file);
}

void TensorBoardWriter::append(std::string_view records) {
  const std::int64_t intact = file_.size();
  try {
    file_.write(records);
  } catch (const std::system_error&) {
    // Half a record would hide all that follow it.
    std::ignore = ::ftruncate(file_.descriptor(), intact);
    throw;
  }
}

}  // namespace jobq::workers
