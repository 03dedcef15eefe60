#include "workers/run/tensorboard.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <bit>
#include <format>
#include <system_error>

#include <boost/crc.hpp>

// An event file is a series of checksummed records, each holding one protocol buffer. The few
// fields needed are encoded here, which spares the worker the protobuf library.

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
  boost::crc_optimal<32, 0x1EDC6F41, 0xFFFFFFFF, 0xFFFFFFFF, true, true> crc32c;
  crc32c.process_bytes(bytes.data(), bytes.size());
  return little_endian(std::rotr(static_cast<std::uint32_t>(crc32c.checksum()), 15) + 0xA282EAD8U);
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

/// Removes up to `count` bytes from the front of `bytes`, and returns them.
std::string_view take(std::string_view& bytes, std::size_t count) {
  const std::string_view front = bytes.substr(0, count);
  bytes.remove_prefix(front.size());
  return front;
}

std::uint64_t take_varint(std::string_view& bytes) {
  std::uint64_t number = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<unsigned char>(take(bytes, 1).front());
    number |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) {
      break;
    }
  }
  return number;
}

/// The content of the field that `bytes` starts with; empty if that is another field.
std::string_view inside(char field, std::string_view bytes) {
  return take(bytes, 1).starts_with(field) ? take(bytes, take_varint(bytes)) : "";
}

/// Reads only what `record` and `point` write.
void count_points(std::string_view file, std::map<std::string, std::int64_t>& points) {
  while (!file.empty()) {
    std::uint64_t length = 0;
    for (int shift = 0; const unsigned char byte : take(file, 8)) {
      length |= std::uint64_t{byte} << shift;
      shift += 8;
    }
    take(file, 4);
    std::string_view event = take(file, length);
    if (take(file, 4).size() < 4) {
      return;  // Its writer died here.
    }
    take(event, sizeof key::event_wall_time + sizeof(double) + sizeof key::event_step);
    take_varint(event);
    const std::string_view value = inside(key::summary_value, inside(key::event_summary, event));
    if (!value.empty()) {
      ++points[std::string(inside(key::value_tag, value))];
    }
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
    if (other < name && other.find(file_infix) != std::string::npos) {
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
