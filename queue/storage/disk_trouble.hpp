#pragma once

#include <string>
#include <system_error>

#include "queue/storage/storage.hpp"

namespace jobq::storage {

/// Why no task should start that needs `storage` and `folder`; empty if all is well. It may block
/// on a network disk.
std::string disk_trouble(const Storage& storage, const fs::path& folder);

/// Writes a file there, since a quota shows in no other way. Empty if that works.
std::string write_trouble(const Storage& storage);

/// Whether a write failed because its disk is full, read-only or missing.
bool is_storage_fault(const std::error_code& error);

}  // namespace jobq::storage
