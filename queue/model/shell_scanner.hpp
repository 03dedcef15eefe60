#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace jobq {

/// What a POSIX shell would make of text at some place in a script.
enum class Quoting : std::uint8_t {
  bare,
  single_quotes,
  double_quotes,
  arithmetic,
  comment,
  here_document,
  /// A here-document with a quoted delimiter, in which nothing is expanded.
  literal_here_document,
};

/// Walks through a script and follows its quoting. It is no parser, and a `case` inside `$(…)` can
/// mislead it: use it to choose how to refer to a variable, never to escape a value.
class ShellScanner {
 public:
  explicit ShellScanner(std::string_view script) : script_(script) {}

  [[nodiscard]] std::size_t position() const { return position_; }
  [[nodiscard]] Quoting quoting() const { return frames_.back().quoting; }

  /// Reads on to `target`, or just past it if a backslash escapes what is there.
  void advance_to(std::size_t target);

  /// Jumps over text that the shell will not see.
  void skip_to(std::size_t target) { position_ = target; }

 private:
  struct Frame {
    Quoting quoting = Quoting::bare;
    /// The text that ends it; for a here-document, the whole line.
    std::string end;
    bool strips_tabs = false;
  };

  void step();
  bool take(std::string_view text);
  bool open(std::string_view start, Quoting quoting, std::string_view end);
  bool close();
  bool take_expansion();
  bool take_command_syntax();
  bool take_here_delimiter();

  std::string_view script_;
  std::size_t position_ = 0;
  std::vector<Frame> frames_{Frame{}};
  /// Here-documents that were announced, and start on the next line.
  std::deque<Frame> announced_;
};

}  // namespace jobq
