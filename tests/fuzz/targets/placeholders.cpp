#include "queue/model/placeholders.hpp"

#include <string>
#include <vector>

#include "base/json_value.hpp"
#include "queue/model/placeholder_syntax.hpp"
#include "tests/fuzz/target.hpp"

namespace jobq::fuzz {
namespace {

void check_script_gets_no_value(const std::string& script) {
  const std::string value = "'\"; $(trap) `";
  const Program program{
      .command = {script}, .shell = true, .params = R"({"x": "'\"; $(trap) `", "n": 1})"};
  const auto filled = unless_refused<UserError>([&] { return expand_placeholders(program, {}); });
  if (filled && script.find("trap") == std::string::npos) {
    check(filled->command.at(0).find("$(trap)") == std::string::npos);
    for (const auto& [name, held] : filled->variables) {
      check(held == value || held == "1" || held.empty());
    }
  }
}

}  // namespace

/// The first line is a task's parameters and an input's result, and the rest is its command.
void try_input(std::string_view input) {
  const std::string json(input.substr(0, input.find('\n')));
  const std::string text(input.substr(json.size()));
  check(replace_braces(text, [](std::string_view name) { return "{" + std::string(name) + "}"; }) ==
        text);
  check_script_gets_no_value(text);

  const std::vector<Input> inputs = {{.id = 1, .name = "a", .job = "train", .result = json},
                                     {.id = 2, .name = "b", .job = "train", .checkpoint = "/c d"}};
  const Program program{.command = {text, text}, .shell = true, .params = json};
  unless_refused<UserError>([&] { return input_names_used(program); });
  const auto expanded = unless_refused<UserError>(
      [&] { return expand_placeholders(program, {.output = "/out", .inputs = inputs}); });
  if (expanded) {
    check(expanded->command.size() == 2);
    check(parse_json(expanded->params, 2 * deepest_json).dump() == expanded->params);
  }
}

}  // namespace jobq::fuzz
