#include "queue/storage/disk_trouble.hpp"

#include <unistd.h>

#include <cerrno>

#include "base/disk_space.hpp"
#include "base/text.hpp"

namespace jobq::storage {

std::string disk_trouble(const Storage& storage, const fs::path& folder) {
  if (!storage.is_present()) {
    return "its storage " + quote(storage.folder().string()) + " is missing";
  }
  for (const fs::path& needed : {storage.folder(), folder}) {
    if (!fs::exists(needed)) {
      return quote(needed.string()) + " is missing";
    }
    if (::access(needed.c_str(), W_OK) != 0) {
      return quote(needed.string()) + " is read-only";
    }
    if (disk_space(needed).is_low()) {
      return "the disk of " + quote(needed.string()) + " is nearly full";
    }
  }
  return "";
}

std::string write_trouble(const Storage& storage) {
  const fs::path probe = storage.resolve("probe-" + random_name());
  std::string trouble;
  try {
    storage.require_present();
    write_file(probe, std::string(4096, 'x'));
    sync_path(probe);
  } catch (const std::system_error& error) {
    trouble = error.code() == std::errc::no_such_device
                  ? "the storage has gone"
                  : "the storage cannot be written (" + error.code().message() + ")";
  }
  ::unlink(probe.c_str());
  return trouble;
}

bool is_storage_fault(const std::error_code& error) {
  return error == std::errc::no_space_on_device || error == std::errc::read_only_file_system ||
         error == std::errc::no_such_device || error.value() == EDQUOT;
}

}  // namespace jobq::storage
