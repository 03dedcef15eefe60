#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/command_line/syntax.hpp"
#include "base/terminal/console.hpp"

namespace jobq {

/// As typed: "jq list" or "jq-worker".
std::string full_name(const Syntax& syntax);

/// What `--help` prints.
std::string help_text(const Syntax& syntax, const Screen& screen);

// Its parts, each led by an empty line.

using Definitions = std::vector<std::pair<std::string, std::string>>;
std::string help_paragraphs(std::string_view text, const Screen& screen);
std::string help_section(std::string_view title, const Definitions& entries, const Screen& screen);
std::string help_examples(const std::vector<Example>& examples, const Screen& screen);

}  // namespace jobq
