#pragma once

#include <array>

#include "base/flag.hpp"
#include "clients/cli/remote/dialogue.hpp"

namespace jobq::cli::remote {

/// A stdout and a stderr for a command, of the same kinds as the caller's: terminals or pipes.
class OutputRelay {
 public:
  explicit OutputRelay(const Run& run);

  /// The ends that the command writes to.
  [[nodiscard]] const File& out() const { return streams_[0].inner; }
  [[nodiscard]] const File& err() const { return streams_[has_one_stream_ ? 0 : 1].inner; }

  /// In the command's process, which must not keep its own pipes readable.
  void close_outer_ends();

  /// Sends on all that is written, until the command has closed its ends.
  void forward(Dialogue& dialogue);

  /// From any thread.
  void resize(const Widths& widths) const;
  void close_stdout() const { reader_gone_.raise(); }

 private:
  struct RelayedStream {
    File outer;
    File inner;
    /// A copy of `outer` for a terminal, that stays open.
    File terminal;
  };

  static RelayedStream open(int width);

  bool has_one_stream_;
  std::array<RelayedStream, 2> streams_;
  Flag reader_gone_;
};

}  // namespace jobq::cli::remote
