#include <png.h>

#include <algorithm>
#include <memory>
#include <new>
#include <span>

#include "jobs/ml/error.hpp"
#include "jobs/ml/formats/image_decoders.hpp"

namespace jobq::ml {
namespace {

void fail_png(png_structp /*png*/, const char* message) {
  throw Error("it is damaged (", message, ')');
}

void ignore_png_warning(png_structp /*png*/, const char* /*message*/) {}

void give_png_bytes(png_structp png, png_bytep to, std::size_t count) {
  auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
  if (count > rest.size()) {
    throw Error("it is cut off");
  }
  std::copy_n(rest.begin(), count, to);
  rest.remove_prefix(count);
}

struct PngReader {
  PngReader() = default;
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png, &info, nullptr); }

  png_structp png =
      png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, fail_png, ignore_png_warning);
  png_infop info = png_create_info_struct(png);
};

/// Just dropping the alpha would make a black drawing on a clear ground all black.
void lay_on_white(std::span<std::uint8_t> pixels) {
  for (std::size_t i = 0; i < pixels.size(); ++i) {
    pixels[i] =
        static_cast<std::uint8_t>(255 - ((((255 - pixels[i]) * pixels[i | 3U]) + 127) / 255));
  }
}

}  // namespace

DecodedImage decode_png(std::string_view bytes, const Framing& frame) {
  const PngReader reader;
  png_struct* png = reader.png;
  png_info* info = reader.info;
  if (info == nullptr) {
    throw std::bad_alloc();
  }
  png_set_read_fn(png, &bytes, give_png_bytes);
  // Texts and colour profiles are of no use here, and may unpack to gigabytes.
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_AS_DEFAULT,
                              reinterpret_cast<png_const_bytep>("eXIf"), 1);
  png_read_info(png, info);
  const std::size_t width = png_get_image_width(png, info);
  const std::size_t height = png_get_image_height(png, info);
  DecodedImage image{.row_bytes = 4 * width,
                     .box = frame(static_cast<double>(width), static_cast<double>(height))};
  const bool has_alpha = png_get_color_type(png, info) == PNG_COLOR_TYPE_RGB_ALPHA ||
                         png_get_color_type(png, info) == PNG_COLOR_TYPE_GRAY_ALPHA ||
                         png_get_valid(png, info, PNG_INFO_tRNS) != 0;

  png_set_expand(png);
  png_set_scale_16(png);
  png_set_gray_to_rgb(png);
  png_set_filler(png, 255, PNG_FILLER_AFTER);
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);
  image.pixels = std::make_unique_for_overwrite<DecodedImage::Bytes>(image.row_bytes * height);
  for (int pass = 0; pass < passes; ++pass) {
    for (std::size_t y = 0; y < height; ++y) {
      png_read_row(png, &image.pixels[y * image.row_bytes], nullptr);
    }
  }
  png_read_end(png, info);
  if (has_alpha) {
    lay_on_white({image.pixels.get(), image.row_bytes * height});
  }

  png_uint_32 size = 0;
  if (png_bytep exif = nullptr; png_get_eXIf_1(png, info, &size, &exif) != 0) {
    image.exif.append(exif_mark).append(reinterpret_cast<const char*>(exif), size);
  }
  return image;
}

}  // namespace jobq::ml
