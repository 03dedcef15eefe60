#include "queue/model/placeholder_syntax.hpp"

#include "base/text.hpp"

namespace jobq {

std::vector<Braces> find_braces(std::string_view text) {
  std::vector<Braces> found;
  for (std::size_t start = text.find('{'); start != std::string_view::npos;
       start = text.find('{', start + 1)) {
    const std::size_t next = text.find_first_of("{}", start + 1);
    const bool is_shells = start > 0 && text[start - 1] == '$';
    if (next != std::string_view::npos && text[next] == '}' && !is_shells) {
      found.push_back({start, next + 1, text.substr(start + 1, next - start - 1)});
    }
  }
  return found;
}

std::string quote_placeholder(std::string_view name) {
  return quote("{" + std::string(name) + "}");
}

std::string replace_braces(std::string_view text, const Lookup& lookup) {
  std::string replaced;
  std::size_t copied = 0;
  for (const Braces& braces : find_braces(text)) {
    if (const std::optional<std::string> value = lookup(braces.name)) {
      replaced.append(text.substr(copied, braces.start - copied)).append(*value);
      copied = braces.end;
    }
  }
  return replaced.append(text.substr(copied));
}

std::optional<RunPlaceholder> parse_run_placeholder(std::string_view name) {
  using Field = RunPlaceholder::Field;
  if (name == "jq.output" || name == "jq.checkpoint") {
    return RunPlaceholder{.field = name == "jq.output" ? Field::output : Field::checkpoint};
  }
  if (name == "jq.upload" || name == "jq.python") {
    return RunPlaceholder{.field = name == "jq.upload" ? Field::upload : Field::python};
  }
  if (constexpr std::string_view data = "jq.data."; name.starts_with(data)) {
    return RunPlaceholder{.field = Field::data, .data_name = name.substr(data.size())};
  }
  constexpr std::string_view input = "jq.input.";
  if (!name.starts_with(input)) {
    return std::nullopt;
  }
  name.remove_prefix(input.size());

  // Both an input's name (train-0.1) and a result's key (val.loss) may hold dots.
  constexpr std::string_view result = ".result.";
  if (const std::size_t at = name.find(result, 1);
      at != std::string_view::npos && at + result.size() < name.size()) {
    return RunPlaceholder{name.substr(0, at), Field::result, name.substr(at + result.size())};
  }
  const std::size_t dot = name.rfind('.');
  if (dot != 0 && (name.ends_with(".output") || name.ends_with(".checkpoint"))) {
    return RunPlaceholder{name.substr(0, dot),
                          name.ends_with(".output") ? Field::output : Field::checkpoint};
  }
  return std::nullopt;
}

std::size_t leading_run_placeholder(std::string_view text) {
  if (!text.starts_with("{jq.")) {
    return 0;
  }
  const std::vector<Braces> all = find_braces(text);
  return !all.empty() && all[0].start == 0 && parse_run_placeholder(all[0].name) ? all[0].end : 0;
}

}  // namespace jobq
