#include <cmath>
#include <string>

#include "jobs/ml/error.hpp"
#include "jobs/ml/formats/image.hpp"
#include "tests/fuzz/target.hpp"

namespace jobq::fuzz {

/// The libraries parse. This tries what jobq asks of them, and its sums of sizes and offsets.
void try_input(std::string_view input) {
  const ml::Framing frame = [&](double width, double height) {
    if (width * height > 1e6) {
      throw ml::Error("too slow to try");
    }
    const double left = std::fmod(static_cast<double>(input.size()), width);
    const double top = std::floor(height / 3);
    return ml::kernels::Box{left, top, width - left, height - top};
  };
  const std::size_t side = 1 + (input.size() % 7);
  const auto decode = [&](char before) {
    return unless_refused<ml::Error>([&] {
      std::string planes(3 * side * side, before);
      ml::decode_image(input, frame, input.size() % 2 == 0, side, planes.data());
      return planes;
    });
  };
  check(decode('a') == decode('b'));  // So every byte is written, and from the input alone.
}

}  // namespace jobq::fuzz
