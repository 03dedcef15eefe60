#include "base/command_line/parse.hpp"

#include <algorithm>
#include <format>

#include <cxxopts.hpp>

#include "base/command_line/help.hpp"
#include "base/errors.hpp"
#include "base/suggest.hpp"
#include "base/text.hpp"

namespace jobq {
namespace {

bool looks_like_option(std::string_view word) {
  return word.size() > 1 && word.starts_with('-');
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

// cxxopts would take the next option for a forgotten value, and read `-json` as `-j -s -o -n`.
void check_option_words(const Syntax& syntax, std::span<const std::string> words) {
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (word->size() > 2 && word->starts_with('-') &&
        find_option(syntax.options, word->substr(1, word->find('=') - 1)) != nullptr) {
      refuse_unknown(syntax, *word);
    }
    if (const Option* option = option_awaiting_value(syntax, *word)) {
      ++word;
      if (word == words.end() ||
          (word->starts_with("--") && word->find(' ') == std::string::npos)) {
        refuse(syntax,
               std::format("--{0} needs a value, as in --{0} {1}", option->name, option->value));
      }
    }
  }
}

cxxopts::ParseResult split_words(const Options& options, std::span<const std::string> words) {
  cxxopts::Options parser("");
  parser.allow_unrecognised_options();
  for (const Option& option : options) {
    // Values stay text: cxxopts's lists split at commas, and its errors name no option.
    const auto value = cxxopts::value<std::string>();
    parser.add_option("", option.letter == 0 ? "" : std::string(1, option.letter), option.name, "",
                      option.value.empty() ? value->implicit_value("") : value, "");
  }
  std::vector<const char*> argv{""};
  for (const std::string& word : words) {
    argv.push_back(word.c_str());
  }
  return parser.parse(static_cast<int>(argv.size()), argv.data());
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

void check_operand_count(const Syntax& syntax, const std::vector<std::string>& operands) {
  if (operands.size() < syntax.operands.least) {
    refuse(syntax, std::format("'{}' needs {}", full_name(syntax), syntax.operands.usage));
  }
  if (!syntax.operands.are_command && operands.size() > syntax.operands.most) {
    refuse(syntax, "unexpected argument " + quote(operands[syntax.operands.most]));
  }
}

}  // namespace

const Option* option_awaiting_value(const Syntax& syntax, std::string_view word) {
  if (word.starts_with("--")) {
    const Option* option = find_option(syntax.options, word.substr(2));
    return option && !option->value.empty() ? option : nullptr;
  }
  // In `-fn 5` the last letter takes the next word; in `-n5` the rest of the word is the value.
  for (std::size_t index = 1; word.starts_with('-') && index < word.size(); ++index) {
    const auto option = std::ranges::find(syntax.options, word[index], &Option::letter);
    if (option != syntax.options.end() && !option->value.empty()) {
      return index + 1 == word.size() ? &*option : nullptr;
    }
  }
  return nullptr;
}

std::size_t count_parsed_words(const Syntax& syntax, std::span<const std::string> words) {
  bool is_value = false;
  for (std::size_t index = 0; index < words.size(); ++index) {
    const std::string& word = words[index];
    if (word == "--" || (syntax.operands.are_command && !is_value && !looks_like_option(word))) {
      return index;
    }
    is_value = !is_value && option_awaiting_value(syntax, word) != nullptr;
  }
  return words.size();
}

Arguments parse_arguments(const Syntax& syntax, std::span<const std::string> words) {
  const auto head = words.first(count_parsed_words(syntax, words));
  auto tail = words.subspan(head.size());
  if (!tail.empty() && tail.front() == "--") {
    tail = tail.subspan(1);
  }
  check_option_words(syntax, head);

  const Options options = syntax.options + Options{help_option()};
  const cxxopts::ParseResult parsed = split_words(options, head);
  Arguments arguments{.operands = parsed.unmatched()};
  if (const auto unknown = std::ranges::find_if(arguments.operands, looks_like_option);
      unknown != arguments.operands.end()) {
    refuse_unknown(syntax, *unknown);
  }
  for (const cxxopts::KeyValue& given : parsed.arguments()) {
    add_option(arguments, *find_option(options, given.key()), given.value());
  }
  arguments.operands.insert(arguments.operands.end(), tail.begin(), tail.end());
  if (!arguments.has("help")) {
    check_operand_count(syntax, arguments.operands);
  }
  return arguments;
}

}  // namespace jobq
