#include "clients/web/templates.hpp"

#include <map>

#include <inja/inja.hpp>

#include "base/terminal/text.hpp"

namespace jobq::web {
namespace {

void make_printable(Data& data) {
  if (const auto* text = data.get_ptr<const std::string*>()) {
    // Empty text would be true.
    data = text->empty() ? Data() : Data(printable_lines(*text));
  } else if (data.is_structured()) {
    for (Data& part : data) {
      make_printable(part);
    }
  }
}

struct Library {
  Library() {
    environment.set_html_autoescape(true);
    environment.set_search_included_templates_in_files(false);
    const std::map<std::string, std::string_view> files{
#include "templates.inc"
    };
    for (const auto& [name, text] : files) {
      environment.include_template(name, templates[name] = environment.parse(text));
    }
  }

  inja::Environment environment;
  std::map<std::string, inja::Template> templates;
};

}  // namespace

std::string render(const std::string& name, Data data) {
  static Library library;
  make_printable(data);
  return library.environment.render(library.templates.at(name), data);
}

}  // namespace jobq::web
