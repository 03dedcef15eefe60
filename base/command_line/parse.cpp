#include "base/command_line/parse.hpp"

#include <algorithm>
#include <array>
#include <format>

#include <cxxopts.hpp>

#include "base/command_line/help.hpp"
#include "base/errors.hpp"
#include "base/suggest.hpp"
#include "base/text.hpp"

namespace jobq {
namespace {

/// cxxopts takes any word for a value, even the next option after a forgotten one.
bool may_be_value(const std::string& word) {
  return !word.starts_with("--") || word.find(' ') != std::string::npos;
}

const Option* find_option(const Options& options, std::string_view name) {
  const auto found = std::ranges::find(options, name, &Option::name);
  return found == options.end() ? nullptr : &*found;
}

[[noreturn]] void refuse(const Syntax& syntax, const std::string& problem) {
  throw UsageError(std::format("{}; see '{} --help'", problem, full_name(syntax)));
}

[[noreturn]] void refuse_unknown(const Syntax& syntax, std::string_view word) {
  // What follows the equals sign may be a secret.
  word = word.substr(0, word.find('='));
  std::vector<std::string> names;
  for (const Option& option : syntax.options + Options{help_option()}) {
    names.push_back(option.name);
  }
  const std::string_view name = word.substr(std::min(word.find_first_not_of('-'), word.size()));
  if (const auto nearest = nearest_name(name, names); nearest && name.size() > 1) {
    throw UsageError(std::format("unknown option '{}'; did you mean '--{}'?", word, *nearest));
  }
  refuse(syntax, "unknown option " + quote(word));
}

cxxopts::Options parser_for(const Options& options) {
  cxxopts::Options parser("");
  parser.allow_unrecognised_options();
  for (const Option& option : options) {
    // Values stay text: cxxopts's lists split at commas, and its errors name no option.
    const auto value = cxxopts::value<std::string>();
    parser.add_option("", option.letter == 0 ? "" : std::string(1, option.letter), option.name, "",
                      option.value.empty() ? value->implicit_value("") : value, "");
  }
  return parser;
}

void add_option(Arguments& arguments, const Option& option, const std::string& value) {
  if (option.value.empty() && !value.empty()) {
    throw UsageError(std::format("--{} takes no value", option.name));
  }
  if (option.repeats || !arguments.has(option.name)) {
    arguments.options.push_back({.name = option.name, .value = value});
  } else if (arguments.value(option.name) != value) {
    throw UsageError(std::format("--{} is given twice; keep one", option.name));
  }
}

}  // namespace

// cxxopts cannot stop at the first operand, so it is given one word at a time. An empty word stands
// in for the next, and comes back unmatched unless the option takes a value.
SplitWords split_words(const Syntax& syntax, std::span<const std::string> words) {
  const Options options = syntax.options + Options{help_option()};
  cxxopts::Options parser = parser_for(options);
  SplitWords split;
  auto word = words.begin();
  for (; word != words.end() && *word != "--"; ++word) {
    if (word->size() < 2 || !word->starts_with('-')) {
      if (syntax.operands.are_command) {
        break;
      }
      split.operands.push_back(*word);
      continue;
    }
    const std::array argv{"", word->c_str(), ""};
    const cxxopts::ParseResult parsed = parser.parse(argv.size(), argv.data());
    // It would read `-output` as `-o utput`.
    if ((!parsed.unmatched().empty() && !parsed.unmatched().front().empty()) ||
        find_option(options, word->substr(1, word->find('=') - 1)) != nullptr) {
      split.unknown.push_back(*word);
      continue;
    }
    for (const cxxopts::KeyValue& given : parsed.arguments()) {
      split.options.push_back({.name = given.key(), .value = given.value()});
    }
    if (parsed.unmatched().empty() && word + 1 != words.end() && may_be_value(word[1])) {
      split.options.back().value = *++word;
    } else if (parsed.unmatched().empty()) {
      split.lacks_value = *find_option(options, split.options.back().name);
    }
  }
  split.have_options_ended = word != words.end();
  split.operands.insert(split.operands.end(),
                        split.have_options_ended && *word == "--" ? word + 1 : word, words.end());
  return split;
}

Arguments parse_arguments(const Syntax& syntax, std::span<const std::string> words) {
  const SplitWords split = split_words(syntax, words);
  if (!split.unknown.empty()) {
    refuse_unknown(syntax, split.unknown.front());
  }
  if (const std::optional<Option>& option = split.lacks_value) {
    refuse(syntax,
           std::format("--{0} needs a value, as in --{0} {1}", option->name, option->value));
  }
  const Options options = syntax.options + Options{help_option()};
  Arguments arguments{.operands = split.operands};
  for (const auto& [name, value] : split.options) {
    add_option(arguments, *find_option(options, name), value);
  }
  if (arguments.has("help")) {
    return arguments;
  }
  const Operands& wanted = syntax.operands;
  if (split.operands.size() < wanted.least) {
    refuse(syntax, std::format("'{}' needs {}", full_name(syntax), wanted.usage));
  }
  if (!wanted.are_command && split.operands.size() > wanted.most) {
    refuse(syntax, "unexpected argument " + quote(split.operands[wanted.most]));
  }
  return arguments;
}

}  // namespace jobq
