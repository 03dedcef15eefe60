#pragma once

#include <cstddef>
#include <map>
#include <string>

#include "base/clock.hpp"
#include "workers/probe/tool/frame.hpp"

namespace jobq::workers {

/// CPU time by stack, in the form that flame graphs are drawn from.
class FoldedStacks {
 public:
  void add(const std::string& program, const Frames& frames, Millis time);
  /// With frames that are folded already.
  void add(const std::string& program, const std::string& frames, Millis time);

  [[nodiscard]] Millis total() const;

  /// A line for each. To fit in `limit` bytes the rarest stacks are cut short, so that their time
  /// goes to their callers and is not lost.
  [[nodiscard]] std::string text(std::size_t limit) const;

 private:
  std::map<std::string, Millis> times_;
};

}  // namespace jobq::workers
