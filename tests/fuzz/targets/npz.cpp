#include <algorithm>
#include <cmath>
#include <string>

#include "base/text.hpp"
#include "jobs/ml/data/npz_file.hpp"
#include "jobs/ml/error.hpp"
#include "jobs/ml/formats/npy.hpp"
#include "tests/fuzz/memory_file.hpp"
#include "tests/fuzz/target.hpp"

namespace jobq::fuzz {
namespace {

/// An archive's checksums would keep most changes from reaching the array.
void try_array(std::string_view input) {
  auto array = unless_refused<ml::Error>([&] { return ml::NpyArray(std::string(input)); });
  if (!array) {
    return;
  }
  if (array->shape().size() == 4) {
    array->move_last_axis_to_second();
  }
  const std::int64_t count = ml::element_count(array->shape());
  if (const auto values = unless_refused<ml::Error>([&] { return array->to_floats(); })) {
    check(std::ssize(*values) == count);
    check(std::ranges::all_of(*values, [](float value) { return std::isfinite(value); }));
  } else if (const auto texts = unless_refused<ml::Error>([&] { return array->to_texts(); })) {
    check(std::ssize(*texts) == count && std::ranges::all_of(*texts, is_utf8));
  }
}

}  // namespace

void try_input(std::string_view input) {
  try_array(input);
  const MemoryFile file(input);
  const auto data = unless_refused<ml::Error>([&] { return ml::read_npz_file(file.path(), {}); });
  if (!data) {
    return;
  }
  for (const ml::Examples* part : {&data->train, &data->validation, &data->test}) {
    check(std::ssize(part->values) + std::ssize(part->pixels) ==
          part->size() * ml::element_count(part->shape));
  }
}

}  // namespace jobq::fuzz
