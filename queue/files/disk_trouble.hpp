#pragma once

#include <string>

#include "queue/files/storage.hpp"

namespace jobq {

/// Why no task should start that needs `storage` and `folder`; empty if all is well. It may block
/// on a network disk.
std::string disk_trouble(const Storage& storage, const fs::path& folder);

}  // namespace jobq
