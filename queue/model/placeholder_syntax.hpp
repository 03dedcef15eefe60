#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// How placeholders are written. placeholders.hpp gives them their values.

namespace jobq {

/// `{name}` in some text, which is a placeholder only if `name` stands for something.
struct Braces {
  std::size_t start = 0;
  /// Just past the closing brace.
  std::size_t end = 0;
  std::string_view name;
};

/// Each innermost pair of braces, except those after a `$`, which are the shell's.
std::vector<Braces> find_braces(std::string_view text);

/// For a message. A name may hold anything but braces.
std::string quote_placeholder(std::string_view name);

/// Gives the value of a name, or nullopt to leave its braces as they are.
using Lookup = std::function<std::optional<std::string>(std::string_view name)>;

/// What goes in is not scanned again.
std::string replace_braces(std::string_view text, const Lookup& lookup);

/// A placeholder whose value is known only when the task starts.
struct RunPlaceholder {
  enum class Field : std::uint8_t { output, checkpoint, result, upload, python, data };

  /// Empty for the task's own folders.
  std::string_view input;
  Field field = Field::output;
  std::string_view result_key;
  std::string_view data_name;
};

/// Reads the name in `{jq.output}`, `{jq.input.NAME.result.KEY}` and the like; else nullopt.
std::optional<RunPlaceholder> parse_run_placeholder(std::string_view name);

/// How many bytes at the start of `text` are one such placeholder; 0 if it starts otherwise.
std::size_t leading_run_placeholder(std::string_view text);

}  // namespace jobq
