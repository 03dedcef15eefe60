#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "workers/probe/tool/frame.hpp"
#include "workers/probe/tool/symbols.hpp"

struct Dwfl;

namespace jobq::workers {

/// Reads the native stacks of one process with libdw. It knows the libraries that were loaded when
/// it was made.
class Unwinder {
 public:
  explicit Unwinder(int pid);
  Unwinder(const Unwinder&) = delete;
  Unwinder& operator=(const Unwinder&) = delete;
  ~Unwinder() = default;

  /// The addresses of the calls that a paused thread is in, innermost first, as far as they go.
  [[nodiscard]] std::vector<std::uint64_t> unwind(int thread) const;

  /// Slow at first, so let the thread go before.
  [[nodiscard]] Frames name(const std::vector<std::uint64_t>& addresses);

 private:
  StackFrame frame_at(std::uint64_t address);

  std::string root_;
  std::unique_ptr<Dwfl, void (*)(Dwfl*)> dwfl_;
  std::map<Dwfl_Module*, Symbols> symbols_;
  std::map<std::uint64_t, StackFrame> frames_;
};

}  // namespace jobq::workers
