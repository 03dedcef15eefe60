#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <future>
#include <string>
#include <vector>

#include "jobs/ml/data/examples.hpp"

namespace jobq::ml {

/// How images vary in training. With neither, each gives the largest square at its centre.
struct Augmentation {
  bool crops = false;
  bool flips = false;
  std::uint64_t seed =
      0;  ///< With an image's row, it decides all, whichever thread or rank has it.
};

/// The images of a batch, which threads of its own decode from the moment that it is made. It has
/// as many as the task has CPUs.
class ImageBatch {
 public:
  /// `examples` has `files`, and a shape of [3, side, side].
  ImageBatch(const Examples& examples, Rows rows, Augmentation augmentation);
  ImageBatch(const ImageBatch&) = delete;
  ImageBatch& operator=(const ImageBatch&) = delete;
  ~ImageBatch() { next_ = rows_.size(); }

  /// Waits for the pixels. Call it once. Throws an Error that names an image that cannot be used.
  Examples take();

 private:
  void decode(std::size_t index);

  Examples batch_;
  std::vector<std::int64_t> rows_;
  Augmentation augmentation_;
  std::string pixels_;
  std::vector<std::string> flaws_;
  std::atomic<std::size_t> next_ = 0;
  std::vector<std::future<void>> threads_;  ///< Last: their destructors wait for them.
};

/// The longest of the shorter sides of a few of the images. Throws Error.
std::int64_t usual_side(const Examples& examples);

}  // namespace jobq::ml
