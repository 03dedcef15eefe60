#include <string>

#include "jobs/sweep/space.hpp"
#include "tests/fuzz/target.hpp"

namespace jobq::fuzz {

void try_input(std::string_view input) {
  JsonValue object = JsonValue::object();
  object.set("x", JsonValue::string(std::string(input)));
  const auto space = unless_refused<UsageError>([&] { return sweep::read_space(object); });
  if (!space) {
    return;
  }
  // Whatever is drawn lies in the space, and is found there again when its trial comes back.
  const sweep::Dimension& dimension = space->front();
  for (const double fraction : {0.0, 0.001, 0.37, 1.0}) {
    const double coordinate = dimension.at(fraction);
    const JsonValue value = dimension.value_of(coordinate);
    check(dimension.coordinate_of(value) == coordinate);
    check(parse_json(value.dump()).kind == value.kind);
    check(dimension.fraction_of(coordinate) >= 0 && dimension.fraction_of(coordinate) <= 1);
  }
}

}  // namespace jobq::fuzz
