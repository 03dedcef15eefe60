#include "clients/display/flame_layout.hpp"

#include <algorithm>
#include <charconv>
#include <ranges>
#include <span>

namespace jobq::display {
namespace {

constexpr std::size_t deepest = 200;
constexpr std::size_t most_boxes = 10'000;
/// A box must be at least this part of the whole.
constexpr std::int64_t thinnest = 2'400;

struct Stack {
  std::vector<std::string_view> frames;
  std::uint32_t weight = 0;
};

std::vector<Stack> read_stacks(std::string_view folded) {
  std::vector<Stack> stacks;
  for (const auto part : std::views::split(folded, '\n')) {
    const std::string_view line(part.begin(), part.end());
    const std::size_t space = line.rfind(' ');
    if (space == std::string_view::npos) {
      continue;
    }
    Stack stack;
    const std::string_view number = line.substr(space + 1);
    if (std::from_chars(number.begin(), number.end(), stack.weight).ptr != number.end() ||
        stack.weight == 0) {
      continue;
    }
    for (const auto frame :
         std::views::split(line.substr(0, space), ';') | std::views::take(deepest)) {
      stack.frames.emplace_back(frame.begin(), frame.end());
    }
    stacks.push_back(std::move(stack));
  }
  return stacks;
}

std::int64_t weight_of(std::span<const Stack> stacks) {
  std::int64_t weight = 0;
  for (const Stack& stack : stacks) {
    weight += stack.weight;
  }
  return weight;
}

}  // namespace

std::vector<FlameBox> lay_out_flame(std::string_view folded) {
  std::vector<Stack> stacks = read_stacks(folded);
  std::ranges::sort(stacks, {}, &Stack::frames);
  const std::int64_t total = weight_of(stacks);

  // Sorted, the stacks that pass through a box lie together. Row by row, so that the limit on boxes
  // cuts off depth, and never one side.
  std::vector<FlameBox> boxes{{.name = "all", .weight = total}};
  std::vector<std::span<const Stack>> stacks_of{stacks};
  for (std::size_t index = 0; index < boxes.size() && boxes.size() < most_boxes; ++index) {
    const int depth = boxes[index].depth;
    std::int64_t start = boxes[index].start;
    std::span<const Stack> rest = stacks_of[index];
    while (!rest.empty() && std::ssize(rest.front().frames) == depth) {
      rest = rest.subspan(1);
    }
    while (!rest.empty()) {
      const std::string_view name = rest.front().frames[depth];
      const std::span<const Stack> calls(
          rest.begin(), std::ranges::find_if(
                            rest, [&](const Stack& stack) { return stack.frames[depth] != name; }));
      const std::int64_t weight = weight_of(calls);
      if (weight >= total / thinnest) {
        boxes.push_back({.name = name, .depth = depth + 1, .start = start, .weight = weight});
        stacks_of.push_back(calls);
      }
      start += weight;
      rest = rest.subspan(calls.size());
    }
  }
  return boxes;
}

}  // namespace jobq::display
