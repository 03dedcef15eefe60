#include "clients/web/data.hpp"

#include "queue/store/read/view_row.hpp"

namespace jobq::web {

Data::Data(std::string text) : json(JsonValue::string(std::move(text))) {}

Data::Data(std::string_view text) : Data(std::string(text)) {}

Data::Data(const char* text) : Data(std::string(text)) {}

Data::Data(bool flag) : json(JsonValue::boolean(flag)) {}

Data::Data(double number) : json(json_number(number)) {}

Data::Data(std::vector<Data> elements) : json(JsonValue::array()) {
  json.items.reserve(elements.size());
  for (Data& element : elements) {
    json.items.push_back(std::move(element.json));
  }
}

Data::Data(std::initializer_list<Member> members) : json(JsonValue::object()) {
  for (const Member& member : members) {
    set(member.key, member.value);
  }
}

}  // namespace jobq::web
