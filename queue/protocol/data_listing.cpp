#include "queue/protocol/data_listing.hpp"

#include <fcntl.h>

#include <charconv>
#include <format>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "queue/protocol/checksum.hpp"

namespace jobq::protocol {
namespace {

[[noreturn]] void refuse_listing() {
  throw UserError("its list of files is damaged");
}

template <typename Number>
Number number_in_listing(const std::optional<std::string>& field) {
  Number number{};
  if (!field ||
      std::from_chars(field->data(), field->data() + field->size(), number).ec != std::errc()) {
    refuse_listing();
  }
  return number;
}

}  // namespace

std::string DataTotals::add(const TreeEntry& entry) {
  std::string record =
      std::format("{1}{0}{2}{0}{3}{0}{4}{0}{5}{0}{6}{0}", '\0', entry.path, name_of(entry.kind),
                  entry.link_target, entry.mode, entry.size, entry.modified_ns);
  ++entries;
  bytes += entry.size;
  digest += Checksum().add(record).result();
  return record;
}

File make_listing_file(const fs::path& folder) {
  const fs::path path = folder / ("listing-" + random_name());
  File file = File::open(path, O_RDWR | O_CREAT | O_EXCL, 0600);
  fs::remove(path);
  return file;
}

std::optional<TreeEntry> ListingReader::next() {
  std::optional<std::string> path = next_field();
  if (!path) {
    return std::nullopt;
  }
  const std::optional<EntryKind> kind = from_name<EntryKind>(next_field().value_or(""));
  if (!kind) {
    refuse_listing();
  }
  if (!stays_below(*path)) {
    throw UserError(quote(*path) + " cannot be an entry of a folder");
  }
  TreeEntry entry{
      .path = std::move(*path), .kind = *kind, .link_target = next_field().value_or("")};
  entry.mode = number_in_listing<int>(next_field());
  entry.size = number_in_listing<std::int64_t>(next_field());
  entry.modified_ns = number_in_listing<std::int64_t>(next_field());
  ++index_;
  return entry;
}

std::optional<std::string> ListingReader::next_field() {
  std::size_t end = buffer_.find('\0', used_);
  while (end == std::string::npos) {
    const std::string more = file_->read_at(offset_, piece_bytes);
    if (more.empty()) {
      return std::nullopt;
    }
    offset_ += std::ssize(more);
    buffer_.erase(0, std::exchange(used_, 0)).append(more);
    end = buffer_.find('\0');
  }
  const std::size_t start = std::exchange(used_, end + 1);
  return buffer_.substr(start, end - start);
}

}  // namespace jobq::protocol
