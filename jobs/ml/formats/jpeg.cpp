#include <cstdio>

// It uses FILE and size_t, but does not include their header.
#include <jpeglib.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <span>
// After jpeglib.h, whose settings decide the numbers of the messages.
#include <jerror.h>

#include "jobs/ml/error.hpp"
#include "jobs/ml/formats/image_decoders.hpp"

namespace jobq::ml {
namespace {

/// Each costs a pass over a progressive image, however few bytes it has. Encoders write about ten.
constexpr int max_scans = 200;
constexpr int exif_marker = JPEG_APP0 + 1;

std::string last_jpeg_message(j_common_ptr jpeg) {
  std::array<char, JMSG_LENGTH_MAX> text{};
  jpeg->err->format_message(jpeg, text.data());
  return text.data();
}

void fail_jpeg(j_common_ptr jpeg) {
  throw Error("it is damaged or of a rare kind (", last_jpeg_message(jpeg), ')');
}

/// The other warnings are about oddities of cameras and editors, which leave the picture whole.
void note_lost_pixels(j_common_ptr jpeg, int /*level*/) {
  const int code = jpeg->err->msg_code;
  if (code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC ||
      code == JWRN_JPEG_EOF) {
    static_cast<DecodedImage*>(jpeg->client_data)->flaw = last_jpeg_message(jpeg);
  }
}

void limit_scans(j_common_ptr jpeg) {
  if (reinterpret_cast<j_decompress_ptr>(jpeg)->input_scan_number > max_scans) {
    throw Error("it has more than ", max_scans, " scans");
  }
}

std::string exif_of(const jpeg_decompress_struct& jpeg) {
  for (const jpeg_marker_struct* marker = jpeg.marker_list; marker != nullptr;
       marker = marker->next) {
    const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
    if (data.starts_with(exif_mark)) {
      return std::string(data);
    }
  }
  return {};
}

/// Adobe's programs store 255 for no ink, and all others follow them.
void inks_to_light(std::span<std::uint8_t> row) {
  for (std::size_t i = 0; i < row.size(); ++i) {
    row[i] = static_cast<std::uint8_t>(((row[i] * row[i | 3U]) + 127) / 255);
  }
}

/// Leaving out fine detail is much quicker than computing it and blurring it away.
kernels::Box scale_down(jpeg_decompress_struct& jpeg, kernels::Box box, std::size_t side) {
  jpeg.scale_num = jpeg.scale_denom = 1;
  while (jpeg.scale_denom < 8 && std::min(box.width, box.height) >= 2 * static_cast<double>(side)) {
    jpeg.scale_denom *= 2;
    box = {box.left / 2, box.top / 2, box.width / 2, box.height / 2};
  }
  return box;
}

}  // namespace

DecodedImage decode_jpeg(std::string_view bytes, const Framing& frame, std::size_t side) {
  DecodedImage image;
  jpeg_error_mgr errors{};
  jpeg_progress_mgr progress{.progress_monitor = limit_scans};
  jpeg_decompress_struct jpeg{.err = jpeg_std_error(&errors), .client_data = &image};
  errors.error_exit = fail_jpeg;
  errors.emit_message = note_lost_pixels;
  const std::unique_ptr<jpeg_decompress_struct, void (*)(j_decompress_ptr)> owner(
      &jpeg, jpeg_destroy_decompress);
  jpeg_create_decompress(&jpeg);
  jpeg.progress = &progress;
  jpeg_mem_src(&jpeg, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  jpeg_save_markers(&jpeg, exif_marker, 0xFFFF);
  jpeg_read_header(&jpeg, TRUE);
  image.exif = exif_of(jpeg);
  image.box = scale_down(jpeg, frame(jpeg.image_width, jpeg.image_height), side);

  // Decoding stops below the frame, so it would not always come to the cut.
  if (!image.flaw.empty() ||
      bytes.substr(bytes.size() - jpeg.src->bytes_in_buffer).rfind("\xFF\xD9") ==
          std::string_view::npos) {
    throw Error("it is cut off");
  }
  const bool has_inks = jpeg.jpeg_color_space == JCS_CMYK || jpeg.jpeg_color_space == JCS_YCCK;
  jpeg.out_color_space = has_inks ? JCS_CMYK : JCS_EXT_RGBX;
  jpeg_start_decompress(&jpeg);

  auto left = static_cast<JDIMENSION>(image.box.left);
  auto width = static_cast<JDIMENSION>(std::ceil(image.box.left + image.box.width)) - left;
  const auto top = static_cast<JDIMENSION>(image.box.top);
  const auto height = static_cast<JDIMENSION>(std::ceil(image.box.top + image.box.height)) - top;
  jpeg_crop_scanline(&jpeg, &left, &width);  // It widens them to whole blocks.
  jpeg_skip_scanlines(&jpeg, top);
  image.box.left -= left;
  image.box.top -= top;
  image.row_bytes = std::size_t{4} * width;
  image.pixels = std::make_unique_for_overwrite<DecodedImage::Bytes>(image.row_bytes * height);
  for (std::size_t y = 0; y < height; ++y) {
    JSAMPROW row = &image.pixels[y * image.row_bytes];
    jpeg_read_scanlines(&jpeg, &row, 1);
    if (has_inks) {
      inks_to_light({row, image.row_bytes});
    }
  }
  return image;
}

}  // namespace jobq::ml
