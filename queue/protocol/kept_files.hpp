#pragma once

#include <string_view>

namespace jobq::protocol {

/// In each notice that names files of which a host has the only copy. The queue then spares a
/// rented machine's disk.
inline constexpr std::string_view kept_files_words = "; it stays on ";

}  // namespace jobq::protocol
