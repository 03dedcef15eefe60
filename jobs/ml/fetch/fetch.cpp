#include "jobs/ml/fetch/fetch.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <string>
#include <system_error>
#include <vector>

#include <openssl/sha.h>

#include "base/environment.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "base/user_folders.hpp"
#include "jobs/ml/error.hpp"
#include "jobs/ml/fetch/download.hpp"
#include "jobs/ml/formats/gzip.hpp"
#include "jobs/ml/log.hpp"

namespace jobq::ml {
namespace {

constexpr std::size_t max_unpacked_bytes = 100'000'000;

std::string sha256(const std::string& bytes) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data());
  constexpr std::string_view digits = "0123456789abcdef";
  std::string hex;
  for (const unsigned char byte : digest) {
    hex += {digits[byte / 16], digits[byte % 16]};
  }
  return hex;
}

bool has_all_files(const fs::path& folder, const PublicDataset& dataset) {
  return std::ranges::all_of(dataset.files, [&](const PublicDataset::File& file) {
    std::error_code ignored;
    return fs::exists(folder / file.name, ignored) ||
           fs::exists(folder / concat(file.name, ".gz"), ignored);
  });
}

std::vector<std::string> sites_of(const PublicDataset& dataset) {
  const std::string mirror = value_of(current_environment(), "JQ_DATA_MIRROR");
  if (mirror.empty()) {
    return {dataset.sites.begin(), dataset.sites.end()};
  }
  return {concat(mirror, mirror.ends_with('/') ? "" : "/", dataset.name)};
}

/// Leaves the checked and unpacked files, and nothing else, in `folder`.
void download_all(const PublicDataset& dataset, const std::string& site, const fs::path& folder) {
  fs::remove_all(folder);
  fs::create_directory(folder);
  for (const auto& [name, checksum] : dataset.files) {
    const fs::path packed = folder / concat(name, ".gz");
    download(concat(site, '/', name, ".gz"), packed);
    const std::string bytes = read_unpacked(packed, max_unpacked_bytes);
    if (sha256(bytes) != checksum) {
      throw Error(name, " has the wrong checksum");
    }
    fs::remove(packed);
    write_file(folder / name, bytes);
    sync_path(folder / name);
  }
}

void fill_cache(const PublicDataset& dataset, const fs::path& destination) {
  // A fixed name, safe under the lock, so that the next fetch clears up after a killed one.
  const fs::path partial = concat(destination.string(), ".partial");
  std::vector<std::string> failures;
  for (const std::string& site : sites_of(dataset)) {
    try {
      download_all(dataset, site, partial);
      fs::remove_all(destination);  // What is left of a copy that has lost files.
      fs::rename(partial, destination);
      return;
    } catch (const std::runtime_error& error) {
      say("Failed: ", error.what());
      failures.push_back(concat(site, ": ", error.what()));
    }
  }
  fs::remove_all(partial);
  const std::string_view package = dataset.debian_package;
  throw Error("cannot get ", dataset.name, " (", join(failures, "; "), "); ",
              package.empty() ? "" : concat("install Debian's package ", package, ", "),
              "put its four IDX files in ", destination.string(), ", or set JQ_DATA_MIRROR");
}

}  // namespace

fs::path fetch(const PublicDataset& dataset) {
  const Environment environment = current_environment();
  const std::string given = value_of(environment, "JQ_DATA_PATH");
  for (const fs::path folder : split(given.empty() ? "/usr/share/datasets" : given, ':')) {
    if (has_all_files(folder / dataset.name, dataset)) {
      return folder / dataset.name;
    }
  }
  const fs::path cache = cache_folder(environment);
  if (cache.empty()) {
    throw Error("there is no folder to keep data sets in; set HOME or XDG_CACHE_HOME");
  }
  fs::path cached = cache / "jobq/data" / dataset.name;
  if (has_all_files(cached, dataset)) {
    return cached;
  }
  fs::create_directories(cached.parent_path());
  const fs::path lock_file = concat(cached.string(), ".lock");
  const File lock = File::open(lock_file, O_RDWR | O_CREAT);
  if (!lock.try_lock(LOCK_EX)) {
    say("Waiting for another task that is fetching ", dataset.name);
    if (::flock(lock.descriptor(), LOCK_EX) != 0) {
      throw_errno("lock", lock_file);
    }
  }
  if (!has_all_files(cached, dataset)) {
    fill_cache(dataset, cached);
  }
  return cached;
}

}  // namespace jobq::ml
