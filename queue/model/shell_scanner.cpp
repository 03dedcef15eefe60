#include "queue/model/shell_scanner.hpp"

#include <algorithm>
#include <utility>

namespace jobq {
namespace {

constexpr std::string_view word_breaks = " \t\n;&|()<>";

bool is_here_document(Quoting quoting) {
  return quoting == Quoting::here_document || quoting == Quoting::literal_here_document;
}

}  // namespace

void ShellScanner::advance_to(std::size_t target) {
  while (position_ < std::min(target, script_.size())) {
    step();
  }
}

void ShellScanner::step() {
  if (close()) {
    return;
  }
  bool taken = false;
  switch (quoting()) {
    case Quoting::bare:
      taken = take_expansion() || take_command_syntax();
      break;
    case Quoting::arithmetic:
      taken = take_expansion() || open("(", Quoting::arithmetic, ")");
      break;
    case Quoting::double_quotes:
    case Quoting::here_document:
      taken = take_expansion();
      break;
    case Quoting::single_quotes:
    case Quoting::comment:
    case Quoting::literal_here_document:
      break;
  }
  if (!taken) {
    ++position_;
  }
}

bool ShellScanner::take(std::string_view text) {
  const bool found = script_.substr(position_).starts_with(text);
  position_ += found ? text.size() : 0;
  return found;
}

bool ShellScanner::open(std::string_view start, Quoting quoting, std::string_view end) {
  const bool found = take(start);
  if (found) {
    frames_.push_back({quoting, std::string(end)});
  }
  return found;
}

// The newline after a comment or a here-document is left for the command, where it may start the
// next here-document.
bool ShellScanner::close() {
  const Frame& frame = frames_.back();
  bool ends = false;
  if (frame.quoting == Quoting::comment) {
    ends = script_[position_] == '\n';
  } else if (!is_here_document(frame.quoting)) {
    ends = frames_.size() > 1 && take(frame.end);
  } else if (script_[position_ - 1] == '\n') {
    const std::size_t line_end = std::min(script_.find('\n', position_), script_.size());
    std::string_view line = script_.substr(position_, line_end - position_);
    while (frame.strips_tabs && line.starts_with('\t')) {
      line.remove_prefix(1);
    }
    ends = line == frame.end;
    position_ = ends ? line_end : position_;
  }
  if (ends) {
    frames_.pop_back();
  }
  return ends;
}

bool ShellScanner::take_expansion() {
  if (take("\\")) {
    ++position_;
    return true;
  }
  return open("$((", Quoting::arithmetic, "))") || open("$(", Quoting::bare, ")") ||
         open("`", Quoting::bare, "`");
}

bool ShellScanner::take_command_syntax() {
  if (!announced_.empty() && take("\n")) {
    frames_.push_back(std::move(announced_.front()));
    announced_.pop_front();
    return true;
  }
  const bool starts_word =
      position_ == 0 || word_breaks.find(script_[position_ - 1]) != std::string_view::npos;
  return open("'", Quoting::single_quotes, "'") || open("\"", Quoting::double_quotes, "\"") ||
         open("((", Quoting::arithmetic, "))") || open("(", Quoting::bare, ")") ||
         (starts_word && open("#", Quoting::comment, "")) || take("<<<") || take_here_delimiter();
}

bool ShellScanner::take_here_delimiter() {
  if (!take("<<")) {
    return false;
  }
  Frame document{.quoting = Quoting::here_document, .strips_tabs = take("-")};
  const std::size_t start = std::min(script_.find_first_not_of(" \t", position_), script_.size());
  position_ = std::min(script_.find_first_of(word_breaks, start), script_.size());
  for (const char letter : script_.substr(start, position_ - start)) {
    if (letter == '\'' || letter == '"' || letter == '\\') {
      document.quoting = Quoting::literal_here_document;
    } else {
      document.end += letter;
    }
  }
  announced_.push_back(std::move(document));
  return true;
}

}  // namespace jobq
