#include "jobs/ml/ranks/membership.hpp"

#include <charconv>

#include "jobs/ml/environment.hpp"
#include "jobs/ml/error.hpp"

namespace jobq::ml {
namespace {

constexpr int most_ranks = 65536;

std::string required(const char* name) {
  if (const auto text = variable(name)) {
    return *text;
  }
  throw Error("WORLD_SIZE asks for several ranks, but ", name, " is not set; ",
              "enqueue the job with --ranks, or unset WORLD_SIZE");
}

int number(const char* name, int least, int most) {
  const std::string text = required(name);
  int value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || value < least || value > most) {
    throw Error(name, " is ", excerpt(text), "; set it to a number from ", least, " to ", most);
  }
  return value;
}

}  // namespace

Membership read_membership() {
  const int size = variable("WORLD_SIZE") ? number("WORLD_SIZE", 1, most_ranks) : 1;
  if (size == 1) {
    return {};
  }
  const int local_size = number("LOCAL_WORLD_SIZE", 1, size);
  return {.rank = number("RANK", 0, size - 1),
          .size = size,
          .local_rank = number("LOCAL_RANK", 0, local_size - 1),
          .local_size = local_size,
          .master = required("MASTER_ADDR"),
          .port = static_cast<std::uint16_t>(number("MASTER_PORT", 1, 65535))};
}

}  // namespace jobq::ml
