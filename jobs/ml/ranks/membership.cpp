#include "jobs/ml/ranks/membership.hpp"

#include <charconv>

#include "base/environment.hpp"
#include "base/text.hpp"
#include "jobs/ml/error.hpp"

namespace jobq::ml {
namespace {

constexpr int most_ranks = 65536;

std::string required(const char* name) {
  if (std::string text = value_of(current_environment(), name); !text.empty()) {
    return text;
  }
  throw Error("WORLD_SIZE asks for several ranks, but ", name, " is not set; ",
              "enqueue the job with --ranks, or unset WORLD_SIZE");
}

int number(const char* name, int least, int most) {
  const std::string text = required(name);
  int value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || value < least || value > most) {
    throw Error(name, " is ", quote(text), "; set it to a number from ", least, " to ", most);
  }
  return value;
}

}  // namespace

Membership read_membership() {
  const bool is_alone = value_of(current_environment(), "WORLD_SIZE").empty();
  const int size = is_alone ? 1 : number("WORLD_SIZE", 1, most_ranks);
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

bool is_gpu_allotted() {
  const std::string devices = value_of(current_environment(), "CUDA_VISIBLE_DEVICES");
  return !devices.empty() && devices != "-1";
}

}  // namespace jobq::ml
