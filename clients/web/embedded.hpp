#pragma once

#include <span>
#include <string_view>

namespace jobq::web {

struct EmbeddedFile {
  std::string_view name;
  std::string_view bytes;
};

/// The files of the two folders of these names, as they were when the program was built.
std::span<const EmbeddedFile> embedded_assets();
std::span<const EmbeddedFile> embedded_templates();

}  // namespace jobq::web
