#pragma once

#include <array>

#include "queue/cli/remote/dialogue.hpp"
#include "queue/files/flag.hpp"

namespace jobq::remote {

/// A stdout and a stderr for a command, of the same kinds as the caller's: terminals or pipes.
class Outlets {
 public:
  explicit Outlets(const Run& run);

  /// The ends that the command writes to.
  [[nodiscard]] const File& out() const { return outlets_[0].inner; }
  [[nodiscard]] const File& err() const { return outlets_[has_one_stream_ ? 0 : 1].inner; }

  /// In the command's process, which must not keep its own pipes readable.
  void close_outer_ends();

  /// Sends on all that is written, until the command has closed its ends.
  void forward(Dialogue& dialogue);

  /// From any thread.
  void resize(const Widths& widths) const;
  void close_stdout() const { reader_gone_.raise(); }

 private:
  struct Outlet {
    File outer;
    File inner;
    /// A copy of `outer` for a terminal, that stays open.
    File terminal;
  };

  static Outlet open(int width);

  bool has_one_stream_;
  std::array<Outlet, 2> outlets_;
  Flag reader_gone_;
};

}  // namespace jobq::remote
