#include "jobs/ml/formats/image.hpp"

#include <cmath>
#include <memory>
#include <new>

#include <libexif/exif-data.h>

#include "jobs/ml/error.hpp"
#include "jobs/ml/formats/image_decoders.hpp"

namespace jobq::ml {
namespace {

constexpr std::string_view jpeg_signature = "\xFF\xD8\xFF";
constexpr std::string_view png_signature = "\x89PNG\r\n\x1A\n";

/// What makes the image upright. Viewers ignore a tag that makes no sense, and so does this.
kernels::Turn turn_for(const std::string& exif) {
  if (exif.empty()) {
    return {};
  }
  const std::unique_ptr<ExifData, void (*)(ExifData*)> data(exif_data_new(), exif_data_unref);
  if (!data) {
    throw std::bad_alloc();
  }
  exif_data_unset_option(data.get(), EXIF_DATA_OPTION_FOLLOW_SPECIFICATION);
  exif_data_load_data(data.get(), reinterpret_cast<const unsigned char*>(exif.data()),
                      static_cast<unsigned>(exif.size()));
  const ExifEntry* const tag = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (tag == nullptr || tag->format != EXIF_FORMAT_SHORT || tag->size < 2) {
    return {};
  }
  const int value = exif_get_short(tag->data, exif_data_get_byte_order(data.get()));
  return {.mirrors_columns = value == 2 || value == 3 || value == 7 || value == 8,
          .mirrors_rows = value == 3 || value == 4 || value == 6 || value == 7,
          .transposes = value >= 5 && value <= 8};
}

}  // namespace

bool looks_like_image(std::string_view start) {
  return start.starts_with(jpeg_signature) || start.starts_with(png_signature);
}

std::string decode_image(std::string_view bytes, const Framing& frame, bool mirrors,
                         std::size_t side, char* planes) {
  const Framing within_limit = [&](double width, double height) {
    if (width * height > max_image_pixels) {
      throw Error("it has ", std::llround(width), " by ", std::llround(height),
                  " pixels, and the limit is ", max_image_pixels);
    }
    return frame(width, height);
  };
  if (!looks_like_image(bytes)) {
    throw Error("it is neither a JPEG nor a PNG image");
  }
  const DecodedImage image = bytes.starts_with(png_signature)
                                 ? decode_png(bytes, within_limit)
                                 : decode_jpeg(bytes, within_limit, side);
  kernels::Turn turn = turn_for(image.exif);
  bool& left_to_right = turn.transposes ? turn.mirrors_rows : turn.mirrors_columns;
  left_to_right = left_to_right != mirrors;
  kernels::resample({image.pixels.get(), image.row_bytes}, image.box, turn, side, planes);
  return image.flaw;
}

}  // namespace jobq::ml
