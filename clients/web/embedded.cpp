#include "clients/web/embedded.hpp"

#include <array>

namespace jobq::web {

std::span<const EmbeddedFile> embedded_assets() {
  static constexpr auto files = std::to_array<EmbeddedFile>({
#include "assets.inc"
  });
  return files;
}

std::span<const EmbeddedFile> embedded_templates() {
  static constexpr auto files = std::to_array<EmbeddedFile>({
#include "templates.inc"
  });
  return files;
}

}  // namespace jobq::web
