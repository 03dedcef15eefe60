// Both libraries report a failure to a function that must not return. Ours throw, which unwinds
// through their frames as longjmp would, and runs our destructors too.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "jobs/ml/formats/image.hpp"

namespace jobq::ml {

/// As much of an image as its frame needs.
struct DecodedImage {
  /// A vector would first fill it with zeros.
  using Bytes = std::uint8_t[];   // NOLINT(modernize-avoid-c-arrays)
  std::unique_ptr<Bytes> pixels;  ///< As in kernels::Raster.
  std::size_t row_bytes = 0;
  kernels::Box box;  ///< Where the frame is in `pixels`.
  std::string exif;  ///< From the mark "Exif" on; empty if there is none.
  std::string flaw;
};

inline constexpr std::string_view exif_mark{"Exif\0\0", 6};

/// It may scale the image down, for as long as the frame keeps `side` pixels each way.
DecodedImage decode_jpeg(std::string_view bytes, const Framing& frame, std::size_t side);
DecodedImage decode_png(std::string_view bytes, const Framing& frame);

}  // namespace jobq::ml
