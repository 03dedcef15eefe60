#pragma once

#include <optional>
#include <string>
#include <string_view>

// The volumes that the queue keeps. They belong to no task, so nothing prunes them.

namespace jobq::storage {

constexpr std::string_view volumes_folder = "volumes";

/// Whether it is safe as the name of a folder.
bool is_volume_name(std::string_view name);

/// Relative to the storage.
std::string volume_path(std::string_view name);
std::optional<std::string> volume_of_path(std::string_view path);

/// `my-data` gives JQ_VOLUME_MY_DATA.
std::string volume_variable(std::string_view name);

}  // namespace jobq::storage
