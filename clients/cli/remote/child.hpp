#pragma once

#include <array>
#include <functional>
#include <optional>

#include "base/clock.hpp"
#include "base/file.hpp"

namespace jobq::remote {

/// A fork of this process. It has a session of its own, out of reach of the terminal's Ctrl-C, and
/// gets SIGHUP if it is still there when this is destroyed or this process dies. Boost.Process can
/// only run a program, and loading it would slow every start of jq.
class Child {
 public:
  /// `streams` become its stdin, stdout and stderr. It exits with what `work` returns.
  Child(const std::array<const File*, 3>& streams, const std::function<int()>& work);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  /// From any thread.
  void signal(int number) const;

  struct End {
    /// As a shell would give it.
    int status = 0;
    int signal = 0;
  };

  /// From any thread.
  [[nodiscard]] End wait() const;
  [[nodiscard]] std::optional<End> wait(Millis limit) const;

 private:
  [[nodiscard]] std::optional<End> look(int options) const;

  int pid_;
};

}  // namespace jobq::remote
