#include "queue/files/disk_trouble.hpp"

#include "queue/files/disk_space.hpp"
#include "queue/model/text.hpp"

namespace jobq {

std::string disk_trouble(const Storage& storage, const fs::path& folder) {
  if (!storage.is_present()) {
    return "its storage " + quote(storage.folder().string()) + " is missing";
  }
  for (const fs::path& needed : {storage.folder(), folder}) {
    if (!fs::exists(needed)) {
      return quote(needed.string()) + " is missing";
    }
    if (disk_space(needed).is_low()) {
      return "the disk of " + quote(needed.string()) + " is nearly full";
    }
  }
  return "";
}

}  // namespace jobq
