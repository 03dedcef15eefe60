#include "jobs/ml/data/image_batch.hpp"

#include <fcntl.h>
#include <sched.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <random>
#include <set>
#include <utility>

#include "base/environment.hpp"
#include "base/file.hpp"
#include "jobs/ml/data/image_folder.hpp"
#include "jobs/ml/data/random.hpp"
#include "jobs/ml/error.hpp"
#include "jobs/ml/formats/image.hpp"
#include "jobs/ml/log.hpp"

namespace jobq::ml {
namespace {

constexpr std::int64_t max_image_bytes = std::int64_t{1} << 30U;

/// ImageNet's recipe goes down to 0.08, which takes many epochs to pay off.
constexpr double least_area = 0.35;
constexpr double most_stretch = 4.0 / 3;

/// A worker sets the variable to the task's --cpus.
std::size_t count_decoders() {
  const std::string allotted = value_of(current_environment(), "OMP_NUM_THREADS");
  int count = 0;
  std::from_chars(allotted.data(), allotted.data() + allotted.size(), count);
  if (cpu_set_t cpus; count < 1 && ::sched_getaffinity(0, sizeof cpus, &cpus) == 0) {
    count = CPU_COUNT(&cpus);
  }
  return static_cast<std::size_t>(std::max(count, 1));
}

/// From 0 to 1, in the same way with every standard library.
double draw_fraction(std::mt19937_64& random) {
  return std::ldexp(static_cast<double>(random() >> 11U), -53);
}

// Neither kind of crop favours a direction, so it need not know which way is up.

kernels::Box centre_crop(double width, double height) {
  const double side = std::min(width, height);
  return {std::floor((width - side) / 2), std::floor((height - side) / 2), side, side};
}

kernels::Box random_crop(double width, double height, std::mt19937_64& random) {
  const double ratio = std::pow(most_stretch, (2 * draw_fraction(random)) - 1);
  const double area = std::lerp(least_area, 1.0, draw_fraction(random));
  const double across = std::min(width, height * ratio) * std::sqrt(area);
  kernels::Box box{.width = std::clamp(std::round(across), 1.0, width),
                   .height = std::clamp(std::round(across / ratio), 1.0, height)};
  box.left = std::round((width - box.width) * draw_fraction(random));
  box.top = std::round((height - box.height) * draw_fraction(random));
  return box;
}

std::string decode_file(const std::string& path, const Framing& frame, bool mirrors,
                        std::size_t side, char* planes) {
  const File file = File::open(path, O_RDONLY);
  try {
    const std::int64_t size = file.size();
    if (size > max_image_bytes) {
      throw Error("it is larger than 1 GiB");
    }
    return decode_image(file.read_at(0, static_cast<std::size_t>(size)), frame, mirrors, side,
                        planes);
  } catch (const Error& error) {
    throw Error("cannot use the image ", shown_path(path), ": ", error.what(),
                "; replace or remove it");
  }
}

}  // namespace

ImageBatch::ImageBatch(const Examples& examples, Rows rows, Augmentation augmentation)
    : batch_(examples.subset(rows)),
      rows_(rows.begin(), rows.end()),
      augmentation_(augmentation),
      pixels_(rows.size() * static_cast<std::size_t>(element_count(examples.shape)), '\0'),
      flaws_(rows.size()) {
  for (std::size_t left = std::min(count_decoders(), rows.size()); left > 0; --left) {
    threads_.push_back(std::async(std::launch::async, [this] {
      for (std::size_t index = next_++; index < rows_.size(); index = next_++) {
        decode(index);
      }
    }));
  }
}

void ImageBatch::decode(std::size_t index) {
  std::mt19937_64 random(
      derive_seed(static_cast<std::int64_t>(augmentation_.seed), Stream::crop, rows_[index]));
  const bool mirrors = draw_fraction(random) < 0.5 && augmentation_.flips;
  const Framing frame = [&](double width, double height) {
    return augmentation_.crops ? random_crop(width, height, random) : centre_crop(width, height);
  };
  const auto side = static_cast<std::size_t>(batch_.shape.back());
  flaws_[index] =
      decode_file(batch_.files[index], frame, mirrors, side, &pixels_[index * 3 * side * side]);
}

Examples ImageBatch::take() {
  for (std::future<void>& thread : threads_) {
    thread.get();
  }
  static thread_local std::set<std::string> reported;
  for (std::size_t i = 0; i < flaws_.size(); ++i) {
    if (!flaws_[i].empty() && reported.insert(batch_.files[i]).second) {
      say("Warning: a part of the image ", shown_path(batch_.files[i]), " is damaged (", flaws_[i],
          "); replace or remove it");
    }
  }
  batch_.pixels = std::move(pixels_);
  return std::move(batch_);
}

std::int64_t usual_side(const Examples& examples) {
  constexpr std::size_t samples = 8;
  double longest = 0;
  const Framing measure = [&](double width, double height) {
    longest = std::max(longest, std::min(width, height));
    return centre_crop(width, height);
  };
  std::string pixel(3, '\0');
  for (std::size_t i = 0; i < samples; ++i) {
    decode_file(examples.files.at(i * examples.files.size() / samples), measure, false, 1,
                pixel.data());
  }
  return std::llround(longest);
}

}  // namespace jobq::ml
