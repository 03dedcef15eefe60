#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <string_view>

// Data goes to stdout and messages to stderr. Nothing is buffered, so the two stay in order.

namespace jobq {

enum class Stream : std::uint8_t { out = 1, err = 2 };

enum class Colour : std::uint8_t {
  plain = 0,
  bold = 1,
  dim = 2,
  red = 31,
  green = 32,
  yellow = 33,
  cyan = 36
};

/// What is at the other end of a stream.
struct Screen {
  /// Unset for a file or a pipe, where nothing is ever cut to fit.
  std::optional<std::size_t> width;
  bool colour = false;
  /// Whether a line can be drawn over.
  bool redraws = false;

  /// Honours NO_COLOR and TERM=dumb.
  static Screen of(Stream stream);

  [[nodiscard]] std::string paint(Colour shade, std::string_view text) const;
};

bool is_terminal(Stream stream);

/// Whoever read stdout has gone, as in `jq list | head`. That is no error to report.
class OutputClosed : public std::exception {};

/// Writes bytes to stdout, unchanged. Throws OutputClosed, or std::system_error on a full disk.
void print(std::string_view bytes);

/// Throws OutputClosed if `print` would, for callers that may have nothing to print for long.
void require_open_output();

/// Writes bytes to stderr, unchanged, ignoring failure.
void print_to_stderr(std::string_view bytes) noexcept;

/// Messages on stderr, made printable and led by the program's name. They add the final newline.
void note(std::string_view message);
void warn(std::string_view message);
void report_error(std::string_view message);

/// As it was called, without its folder.
std::string_view program_name();

}  // namespace jobq
