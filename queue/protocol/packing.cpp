#include "queue/protocol/packing.hpp"

#include <vector>

namespace jobq::protocol::packing {
namespace {

constexpr std::size_t deepest = 32;

class TreeBuilder final : public nlohmann::json_sax<Json> {
 public:
  Json root;

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(number_integer_t value) override { return add(value); }
  bool number_unsigned(number_unsigned_t value) override { return add(value); }
  bool number_float(number_float_t value, const string_t& /*text*/) override { return add(value); }
  bool string(string_t& value) override { return add(std::move(value)); }
  bool binary(binary_t& /*value*/) override { return false; }

  bool start_object(std::size_t /*size*/) override { return open(Json::object()); }
  bool start_array(std::size_t /*size*/) override { return open(Json::array()); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }
  bool key(string_t& name) override {
    key_ = std::move(name);
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    return false;
  }

 private:
  Json& next_place() {
    if (open_.empty()) {
      return root;
    }
    return open_.back()->is_array() ? open_.back()->emplace_back() : (*open_.back())[key_];
  }

  bool add(Json value) {
    next_place() = std::move(value);
    return true;
  }

  bool open(Json container) {
    open_.push_back(&(next_place() = std::move(container)));
    return open_.size() <= deepest;
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  std::vector<Json*> open_;
  std::string key_;
};

}  // namespace

Json parse(std::string_view bytes) {
  TreeBuilder builder;
  if (!Json::sax_parse(bytes, &builder, Json::input_format_t::msgpack)) {
    throw std::invalid_argument("not MessagePack");
  }
  return std::move(builder.root);
}

std::string dump(const Json& tree) {
  std::string bytes;
  Json::to_msgpack(tree, bytes);
  return bytes;
}

}  // namespace jobq::protocol::packing
