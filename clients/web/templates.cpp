#include "clients/web/templates.hpp"

#include <map>

#include <inja/inja.hpp>

#include "base/command_line/arguments.hpp"
#include "base/terminal/text.hpp"
#include "clients/web/embedded.hpp"

namespace jobq::web {
namespace {

inja::json convert(const JsonValue& value) {
  inja::json json;
  switch (value.kind) {
    case JsonValue::Kind::null:
      break;
    case JsonValue::Kind::boolean:
      json = value.text == "true";
      break;
    case JsonValue::Kind::number:
      if (const std::optional<std::int64_t> whole = read_integer(value.text)) {
        json = *whole;
      } else {
        json = value.text;
      }
      break;
    case JsonValue::Kind::string:
      // Empty text would be true.
      if (!value.text.empty()) {
        json = printable_lines(value.text);
      }
      break;
    case JsonValue::Kind::array:
      json = inja::json::array();
      for (const JsonValue& element : value.items) {
        json.push_back(convert(element));
      }
      break;
    case JsonValue::Kind::object:
      for (const JsonValue& member : value.items) {
        json[member.key] = convert(member);
      }
      break;
  }
  return json;
}

struct Library {
  Library() {
    environment.set_html_autoescape(true);
    environment.set_search_included_templates_in_files(false);
    for (const EmbeddedFile& file : embedded_templates()) {
      const std::string name(file.name);
      environment.include_template(name, templates[name] = environment.parse(file.bytes));
    }
  }

  inja::Environment environment;
  std::map<std::string, inja::Template> templates;
};

}  // namespace

std::string render(const std::string& name, const Data& data) {
  static Library library;
  return library.environment.render(library.templates.at(name), convert(data.json));
}

}  // namespace jobq::web
