#include "provisioners/bootstrap/bundle.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <format>
#include <system_error>

#include <boost/hash2/sha2.hpp>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "provisioners/bootstrap/elf.hpp"
#include "provisioners/bootstrap/libraries.hpp"

namespace jobq::provisioners {
namespace {

using Hash = boost::hash2::sha2_256;

std::string digest_of(const BundleFile& file) {
  constexpr std::int64_t step = 1 << 20;
  Hash hash;
  for (std::int64_t offset = 0; offset < file.size; offset += step) {
    const std::string bytes = file.read_at(offset, step);
    hash.update(bytes.data(), bytes.size());
  }
  return to_string(hash.result());
}

/// Changes whenever the content may have.
std::string fingerprint_of(const BundleFile& file) {
  struct stat status{};
  ::fstat(file.source.descriptor(), &status);
  return sha256_of(std::format("{} {} {} {}.{}{}", status.st_dev, status.st_ino, file.size,
                               status.st_ctim.tv_sec, status.st_ctim.tv_nsec, file.text));
}

}  // namespace

std::string sha256_of(std::string_view text) {
  Hash hash;
  hash.update(text.data(), text.size());
  return to_string(hash.result());
}

BundleFile BundleFile::copy_of(const fs::path& path) {
  if (!fs::exists(path)) {
    throw UserError(quote(path.string()) + " is missing; build or install jobq again");
  }
  BundleFile file{.source = File::open(path, O_RDONLY)};
  file.size = file.source.size();
  file.is_executable = (fs::status(path).permissions() & fs::perms::owner_exec) != fs::perms::none;
  return file;
}

BundleFile BundleFile::script(const std::string& text) {
  return {.text = text, .size = std::ssize(text), .is_executable = true};
}

std::string BundleFile::read_at(std::int64_t offset, std::int64_t limit) const {
  const auto length = static_cast<std::size_t>(std::min(limit, size - offset));
  std::string bytes = source ? source.read_at(offset, length)
                             : text.substr(static_cast<std::size_t>(offset), length);
  bytes.resize(length);  // If it has shrunk, the check of its digest says so.
  return bytes;
}

void Bundle::add_programs(std::span<const fs::path> programs) {
  for (const fs::path& program : programs) {
    files.emplace("bin" / program.filename(), BundleFile::copy_of(program));
  }
  main_program = "bin" / programs.front().filename();
  loader = read_linkage(programs.front()).loader;
  // jobq's programs look in ../lib/jobq, and others, such as py-spy, in ../lib.
  links.emplace("lib/jobq", ".");

  std::map<fs::path, std::string> first_names;
  for (const auto& [library, path] : libraries_of(programs)) {
    if (const auto [first, is_new] = first_names.emplace(fs::canonical(path), library); is_new) {
      files.emplace("lib/" + library, BundleFile::copy_of(path));
    } else {
      links.emplace("lib/" + library, first->second);
    }
  }
}

void Bundle::seal(const std::string& kind, const fs::path& folder) {
  const fs::path memo = folder / (kind + ".digests");
  const std::string old_memo = read_file(memo).value_or("");
  std::map<std::string, std::string> known;
  for (const std::string& line : split(old_memo, '\n')) {
    if (const std::vector<std::string> words = split(line, ' '); words.size() == 2) {
      known.emplace(words[0], words[1]);
    }
  }
  std::string new_memo;
  std::string contents;
  for (auto& [path, file] : files) {
    const std::string fingerprint = fingerprint_of(file);
    const auto remembered = known.find(fingerprint);
    file.digest = remembered == known.end() ? digest_of(file) : remembered->second;
    new_memo += fingerprint + " " + file.digest + "\n";
    contents += std::format("{} {} {}\n", file.digest, file.is_executable, path);
  }
  for (const auto& [path, target] : links) {
    contents += std::format("{} -> {}\n", path, target);
  }
  name = std::format("{}-{}", kind, sha256_of(contents).substr(0, 20));
  try {
    if (new_memo != old_memo) {
      replace_file(memo, new_memo);
    }
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): it only saves time.
  }
}

}  // namespace jobq::provisioners
