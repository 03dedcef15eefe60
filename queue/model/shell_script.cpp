#include "queue/model/shell_script.hpp"

#include "base/errors.hpp"
#include "base/text.hpp"
#include "queue/model/shell_scanner.hpp"

namespace jobq {
namespace {

constexpr std::string_view plain_characters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+-.,/:@%";
constexpr std::string_view name_characters =
    plain_characters.substr(0, plain_characters.find('_') + 1);

bool needs_no_quotes(std::string_view value) {
  return !value.empty() && value.find_first_not_of(plain_characters) == std::string_view::npos;
}

/// Whether even a plain value would change what stands beside it: `$HOME{x}`, `~{x}`, `{n}>file`.
bool would_fuse(std::string_view before, std::string_view after) {
  const std::size_t last = before.find_last_not_of(name_characters);
  return (last != std::string_view::npos && (before[last] == '$' || before[last] == '~')) ||
         after.starts_with('>') || after.starts_with('<');
}

std::string reference_to(const std::string& variable, Quoting quoting) {
  std::string reference = "${" + variable + "}";
  switch (quoting) {
    case Quoting::bare:
      return '"' + reference + '"';
    case Quoting::single_quotes:
      return "'\"" + reference + "\"'";
    default:
      return reference;
  }
}

}  // namespace

std::string fill_script(std::string_view script, const Lookup& lookup, Environment& variables) {
  ShellScanner scanner(script);
  std::string filled;
  std::size_t copied = 0;
  for (const Braces& braces : find_braces(script)) {
    scanner.advance_to(braces.start);
    const Quoting quoting = scanner.quoting();
    const bool is_live = scanner.position() == braces.start && quoting != Quoting::comment;
    const std::optional<std::string> value = is_live ? lookup(braces.name) : std::nullopt;
    if (!value) {
      continue;
    }
    filled += script.substr(copied, braces.start - copied);
    copied = braces.end;
    scanner.skip_to(braces.end);

    // In arithmetic, bash runs a command that it finds in a variable's value.
    const bool takes_variables =
        quoting != Quoting::arithmetic && quoting != Quoting::literal_here_document;
    if (needs_no_quotes(*value) &&
        !(takes_variables && would_fuse(filled, script.substr(copied)))) {
      filled += *value;
    } else if (takes_variables) {
      const std::string variable = "JQ_VALUE_" + std::to_string(variables.size() + 1);
      variables[variable] = *value;
      filled += reference_to(variable, quoting);
    } else {
      throw UserError(quote_placeholder(braces.name) + " is " + quote(*value) +
                      ", which cannot safely go into " +
                      (quoting == Quoting::arithmetic
                           ? "shell arithmetic; give it a number"
                           : "a here-document with a quoted delimiter; take the quotes off that"));
    }
  }
  return filled.append(script.substr(copied));
}

}  // namespace jobq
