#include "base/command_line/help.hpp"

#include <algorithm>

#include "base/terminal/text.hpp"
#include "base/text.hpp"

namespace jobq {
namespace {

std::size_t page_width(const Screen& screen) {
  return std::clamp<std::size_t>(screen.width.value_or(100), 40, 100);
}

std::string spelling(const Option& option) {
  return (option.letter == 0 ? "" : std::string{'-', option.letter, ',', ' '}) + "--" +
         option.name + (option.value.empty() ? "" : ' ' + option.value);
}

}  // namespace

std::string full_name(const Syntax& syntax) {
  return std::string(program_name()) + (syntax.name.empty() ? "" : ' ' + syntax.name);
}

std::string help_paragraphs(std::string_view text, const Screen& screen) {
  std::string page;
  for (const std::string& paragraph : split(text, '\n')) {
    if (!paragraph.empty()) {
      page += '\n' + join(wrapped(paragraph, page_width(screen)), "\n") + '\n';
    }
  }
  return page;
}

std::string help_section(std::string_view title, const Definitions& entries, const Screen& screen) {
  const std::size_t width = page_width(screen);
  std::size_t indent = 14;
  for (const auto& [term, meaning] : entries) {
    if (term.size() + 4 <= width / 3) {
      indent = std::max(indent, term.size() + 4);
    }
  }
  const std::string new_line = '\n' + std::string(indent, ' ');
  std::string page = '\n' + screen.paint(Colour::bold, title) + '\n';
  for (const auto& [term, meaning] : entries) {
    page += "  " + term;
    page += term.size() + 4 <= indent ? std::string(indent - term.size() - 2, ' ') : new_line;
    page += join(wrapped(meaning, width - indent), new_line) + '\n';
  }
  return page;
}

std::string help_examples(const std::vector<Example>& examples, const Screen& screen) {
  std::string page = examples.empty() ? "" : '\n' + screen.paint(Colour::bold, "Examples:") + '\n';
  for (const Example& example : examples) {
    if (!example.purpose.empty()) {
      page += "  " + screen.paint(Colour::dim, "# " + example.purpose) + '\n';
    }
    page += "  " + example.command + '\n';
  }
  return page;
}

std::string help_text(const Syntax& syntax, const Screen& screen) {
  Definitions options;
  for (const Option& option : syntax.options + Options{help_option()}) {
    options.emplace_back(spelling(option), option.help + (option.repeats ? " (repeatable)" : ""));
  }
  const std::string& operands = syntax.operands.usage;
  return full_name(syntax) + ": " + syntax.summary + "\n\n" + screen.paint(Colour::bold, "Usage:") +
         ' ' + full_name(syntax) + " [OPTION...]" + (operands.empty() ? "" : ' ' + operands) +
         '\n' + help_paragraphs(syntax.details, screen) +
         help_section("Options:", options, screen) + help_examples(syntax.examples, screen);
}

}  // namespace jobq
