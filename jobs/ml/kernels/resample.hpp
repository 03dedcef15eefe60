#pragma once

#include <cstddef>
#include <cstdint>

namespace jobq::ml::kernels {

/// A part of an image, in pixels.
struct Box {
  double left = 0;
  double top = 0;
  double width = 0;
  double height = 0;
};

/// Rows of pixels of four bytes: red, green, blue and one that is not used.
struct Raster {
  const std::uint8_t* pixels;
  std::size_t row_bytes;
};

/// How a picture is turned as it is written: first mirrored, then transposed.
struct Turn {
  bool mirrors_columns = false;
  bool mirrors_rows = false;
  bool transposes = false;
};

/// Scales `box` to `planes`, which is [3, side, side], with the antialiased bilinear filter of
/// Pillow and torchvision. It reads only the pixels that the box touches, and rounds alike on every
/// CPU.
void resample(Raster raster, Box box, Turn turn, std::size_t side, char* planes);

}  // namespace jobq::ml::kernels
