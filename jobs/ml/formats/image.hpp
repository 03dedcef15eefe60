#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "jobs/ml/kernels/resample.hpp"

namespace jobq::ml {

/// A small file can claim any size, and decoding takes up to 8 bytes for each pixel.
inline constexpr std::int64_t max_image_pixels = 200'000'000;

/// Given an image's size as it is stored, returns the part to use, which has whole pixels.
using Framing = std::function<kernels::Box(double width, double height)>;

/// Whether a file that starts with these eight bytes is a JPEG or PNG image.
bool looks_like_image(std::string_view start);

/// Scales a part of a JPEG or PNG image to `planes`, which is [3, side, side]: red, green and blue,
/// upright, and on white where it is transparent. Returns what is wrong with an image that could be
/// decoded all the same, which is usually nothing. Throws Error.
std::string decode_image(std::string_view bytes, const Framing& frame, bool mirrors,
                         std::size_t side, char* planes);

}  // namespace jobq::ml
