#pragma once

#include <ranges>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace jobq::workflow {

/// A fault that the user can mend. The message is one line, with the cause and the next step.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, int line = 0)
      : std::runtime_error(message), line_(line) {}

  /// Gives it a line of the workflow's file, unless it has one.
  void place_at(int line) { line_ = line_ == 0 ? line : line_; }

  /// The message, led by FILE:LINE.
  [[nodiscard]] std::string in_file(const std::string& file) const;

 private:
  int line_;
};

/// A variable has no value, at least not yet.
class Unresolved : public Error {
 public:
  using Error::Error;
};

/// Runs `work`. An Error that it throws is about this line.
auto at_line(int line, const auto& work) {
  try {
    return work();
  } catch (Error& error) {
    error.place_at(line);
    throw;
  }
}

/// At most `bytes` from the start, in whole characters.
std::string_view head(std::string_view text, std::size_t bytes);

std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

/// On one line, and cut short with "...".
std::string excerpt(std::string_view text, std::size_t bytes = 80);

/// "; did you mean 'x'?" if one of `names` is near; else "; the choices are …" if they are few.
std::string suggest(std::string_view typed, const std::vector<std::string>& names);

/// Throws Error unless `given` is one of `choices`. The message is `lead`, it and a suggestion.
void require_among(const std::vector<std::string>& choices, const std::string& given,
                   const std::string& lead, int line = 0);

template <typename Map>
std::vector<std::string> keys_of(const Map& map) {
  const auto keys = std::views::keys(map);
  return {keys.begin(), keys.end()};
}

}  // namespace jobq::workflow
