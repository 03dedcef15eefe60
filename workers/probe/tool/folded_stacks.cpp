#include "workers/probe/tool/folded_stacks.hpp"

#include <algorithm>
#include <format>
#include <ranges>

namespace jobq::workers {
namespace {

std::string without_separators(std::string name) {
  std::ranges::replace(name, ';', ':');
  std::ranges::replace(name, '\n', ' ');
  return name;
}

std::string lines_of(const std::map<std::string, Millis>& times) {
  std::string text;
  for (const auto& [stack, time] : times) {
    text += std::format("{} {}\n", stack, time.count());
  }
  return text;
}

/// Hands each stack with less than `least` to its caller, and so on outwards.
void fold_up_rare(std::map<std::string, Millis>& times, Millis least) {
  // Backwards, because a caller sorts before all that it calls.
  for (auto entry = times.end(); entry != times.begin();) {
    --entry;
    const std::size_t last_call = entry->first.rfind(';');
    if (entry->second < least && last_call != std::string::npos) {
      times[entry->first.substr(0, last_call)] += entry->second;
      entry = times.erase(entry);
    }
  }
}

}  // namespace

void FoldedStacks::add(const std::string& program, const Frames& frames, Millis time) {
  std::string folded;
  for (const StackFrame& frame : std::views::reverse(frames)) {
    folded += (folded.empty() ? "" : ";") + without_separators(frame.text());
  }
  add(program, folded, time);
}

void FoldedStacks::add(const std::string& program, const std::string& frames, Millis time) {
  times_[without_separators(program) + (frames.empty() ? "" : ";") + frames] += time;
}

Millis FoldedStacks::total() const {
  Millis total{0};
  for (const auto& [stack, time] : times_) {
    total += time;
  }
  return total;
}

std::string FoldedStacks::text(std::size_t limit) const {
  std::map<std::string, Millis> times = times_;
  std::string text = lines_of(times);
  for (Millis least(16); text.size() > limit && least < std::chrono::years(1); least *= 2) {
    fold_up_rare(times, least);
    text = lines_of(times);
  }
  return text;
}

}  // namespace jobq::workers
