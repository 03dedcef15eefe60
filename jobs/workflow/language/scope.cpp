#include "jobs/workflow/language/scope.hpp"

#include <algorithm>
#include <array>
#include <ranges>

#include "base/json_value.hpp"
#include "base/text.hpp"
#include "jobs/workflow/error.hpp"
#include "jobs/workflow/language/evaluate.hpp"
#include "jobs/workflow/limits.hpp"

namespace jobq::workflow {
namespace {

bool is_variable(std::string_view name) {
  // The singular forms are slips that should be caught, not left in a command.
  constexpr auto families = std::to_array<std::string_view>(
      {"inputs.", "outputs.", "steps.", "tasks.", "workflow.", "item.", "pod.", "node.",
       "lastRetry.", "input.parameters.", "workflows.parameters."});
  return name == "item" || name == "retries" ||
         std::ranges::any_of(families, [&](auto family) { return name.starts_with(family); });
}

/// Numbers stay as they were typed.
JsonValue json_of(const Node& node, const Scope& scope) {
  if (node.kind == Node::Kind::scalar) {
    const JsonValue literal = JsonValue::infer(node.text);
    return node.is_plain && !literal.is(JsonValue::Kind::string)
               ? literal
               : JsonValue::string(scope.fill(node));
  }
  JsonValue json = node.kind == Node::Kind::map ? JsonValue::object() : JsonValue::array();
  for (const Node& item : node.items) {
    json.items.emplace_back(json_of(item, scope)).key = item.key;
  }
  return node ? json : JsonValue();
}

template <typename T>
const T& look_up(const Scope* scope, std::map<std::string, T> Scope::* table,
                 const std::string& name) {
  for (; scope != nullptr; scope = scope->outer) {
    if (const auto found = (scope->*table).find(name); found != (scope->*table).end()) {
      return found->second;
    }
  }
  const bool is_of_step = name.starts_with("steps.") || name.starts_with("tasks.");
  throw Unresolved("{{" + excerpt(name) + "}} has no value" +
                   (is_of_step ? ": that step did not run, or did not give it" : ""));
}

}  // namespace

const std::string& Scope::value(const std::string& name) const {
  return look_up(this, &Scope::values, name);
}

const Source& Scope::artifact(const std::string& name) const {
  return look_up(this, &Scope::artifacts, name);
}

std::string Scope::fill(std::string_view text) const {
  std::string filled;
  std::size_t copied = 0;
  for (const Tag& tag : tags_in(text)) {
    filled.append(text.substr(copied, tag.start - copied));
    filled += tag.is_expression
                  ? evaluate(parse_expression(tag.content, Dialect::expression), *this)
                  : value(std::string(tag.content));
    copied = tag.end;
    if (filled.size() > limits::expanded_bytes) {
      throw Error("with its variables filled in, this is over the limit of 16M; use an artifact");
    }
  }
  return filled.append(text.substr(copied));
}

std::string Scope::fill(const Node& node) const {
  if (node.kind == Node::Kind::list || node.kind == Node::Kind::map) {
    return json_of(node, *this).dump();
  }
  return at_line(node.line, [&] { return fill(node.text); });
}

std::vector<std::string> Tag::variables() const {
  return is_expression ? variables_in(parse_expression(content, Dialect::expression))
                       : std::vector{std::string(content)};
}

std::vector<Tag> tags_in(std::string_view text) {
  std::vector<Tag> tags;
  for (std::size_t open = text.find("{{"); open != std::string_view::npos;) {
    const std::size_t close = text.find("}}", open + 2);
    if (close == std::string_view::npos) {
      break;
    }
    // The innermost pair, as in {{{item}}}.
    const std::size_t start = text.rfind("{{", close - 2);
    const std::string_view content = trim(text.substr(start + 2, close - start - 2));
    const bool is_expression = content.starts_with('=');
    if (is_expression || is_variable(content)) {
      tags.push_back({start, close + 2, is_expression, content.substr(is_expression ? 1 : 0)});
    }
    open = text.find("{{", close + 2);
  }
  return tags;
}

std::string with_tags_as(std::string text, std::string_view word) {
  const std::vector<Tag> tags = tags_in(text);
  for (const Tag& tag : std::views::reverse(tags)) {
    text.replace(tag.start, tag.end - tag.start, word);
  }
  return text;
}

}  // namespace jobq::workflow
