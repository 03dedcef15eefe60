#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <ranges>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>

#include <boost/describe/class.hpp>
#include <boost/describe/members.hpp>
#include <boost/mp11/algorithm.hpp>
#include <boost/pfr/tuple_size.hpp>
#include <nlohmann/json.hpp>

#include "base/clock.hpp"
#include "queue/model/state.hpp"

// Values as MessagePack, which unlike JSON takes NaN and text that is not UTF-8. A struct is listed
// with BOOST_DESCRIBE_STRUCT, and goes by its members' names: a missing one keeps its default and
// an unknown one is skipped, so releases can differ. Slow to compile: include it in few files.

namespace jobq::protocol::packing {

using Json = nlohmann::json;

template <typename T>
using Members = boost::describe::describe_members<T, boost::describe::mod_public>;

template <typename T>
concept Described = boost::describe::has_describe_members<T>::value;

template <typename T, template <typename...> typename Template>
inline constexpr bool is_a = false;
template <typename... Arguments, template <typename...> typename Template>
inline constexpr bool is_a<Template<Arguments...>, Template> = true;

template <typename T>
concept Scalar = std::is_arithmetic_v<T> || std::is_same_v<T, std::string>;

template <typename T>
Json to_tree(const T& value) {
  if constexpr (Scalar<T>) {
    return value;
  } else if constexpr (NamedEnum<T>) {
    return name_of(value);
  } else if constexpr (std::is_same_v<T, Millis>) {
    return value.count();
  } else if constexpr (std::is_same_v<T, Instant>) {
    return value.time_since_epoch().count();
  } else if constexpr (is_a<T, std::optional>) {
    return value ? to_tree(*value) : Json();
  } else if constexpr (is_a<T, std::variant>) {
    return Json::array(
        {value.index(), std::visit([](const auto& held) { return to_tree(held); }, value)});
  } else if constexpr (Described<T>) {
    static_assert(boost::mp11::mp_size<Members<T>>::value == boost::pfr::tuple_size_v<T>,
                  "a member is missing from this struct's BOOST_DESCRIBE_STRUCT");
    Json object = Json::object();
    boost::mp11::mp_for_each<Members<T>>(
        [&](auto member) { object[member.name] = to_tree(value.*member.pointer); });
    return object;
  } else if constexpr (requires { typename T::mapped_type; }) {
    Json object = Json::object();
    for (const auto& [key, item] : value) {
      object[key] = to_tree(item);
    }
    return object;
  } else {
    Json array = Json::array();
    for (const auto& item : value) {
      array.push_back(to_tree(item));
    }
    return array;
  }
}

/// The library would cut a number down to size, and so make attempt 1 of attempt 2^32 + 1.
template <typename T>
T whole_number(const Json& tree) {
  const bool fits = tree.is_number_unsigned()
                        ? std::in_range<T>(tree.get<std::uint64_t>())
                        : tree.is_number_integer() && std::in_range<T>(tree.get<std::int64_t>());
  if (!fits) {
    throw std::invalid_argument("not a whole number in range");
  }
  return tree.get<T>();
}

template <typename T>
T from_tree(const Json& tree) {
  T value{};
  if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
    value = whole_number<T>(tree);
  } else if constexpr (Scalar<T>) {
    value = tree.get<T>();
  } else if constexpr (NamedEnum<T>) {
    value = from_name<T>(tree.get<std::string>()).value();  // NOLINT(*-unchecked-optional-access)
  } else if constexpr (std::is_same_v<T, Millis> || std::is_same_v<T, Instant>) {
    value = T(Millis(from_tree<Millis::rep>(tree)));
  } else if constexpr (is_a<T, std::optional>) {
    if (!tree.is_null()) {
      value = from_tree<typename T::value_type>(tree);
    }
  } else if constexpr (is_a<T, std::variant>) {
    const auto kind = from_tree<std::size_t>(tree.at(0));
    if (kind >= std::variant_size_v<T>) {
      throw std::invalid_argument("an unknown kind");
    }
    boost::mp11::mp_with_index<std::variant_size_v<T>>(kind, [&](auto index) {
      value = from_tree<std::variant_alternative_t<index, T>>(tree.at(1));
    });
  } else if constexpr (Described<T>) {
    boost::mp11::mp_for_each<Members<T>>([&](auto member) {
      if (const auto found = tree.find(member.name); found != tree.end()) {
        auto& field = value.*member.pointer;
        field = from_tree<std::remove_reference_t<decltype(field)>>(*found);
      }
    });
  } else if constexpr (requires { typename T::mapped_type; }) {
    for (const auto& [key, item] : tree.get_ref<const Json::object_t&>()) {
      value.emplace(key, from_tree<typename T::mapped_type>(item));
    }
  } else {
    for (const Json& item : tree.get_ref<const Json::array_t&>()) {
      value.insert(value.end(), from_tree<typename T::value_type>(item));
    }
  }
  return value;
}

/// Refuses deep nesting, on which the library's reader would overflow the stack.
Json parse(std::string_view bytes);
std::string dump(const Json& tree);

template <typename T>
std::string pack(const T& value) {
  return dump(to_tree(value));
}

/// Throws some std::exception for bytes that do not hold a T.
template <typename T>
T unpack(std::string_view bytes) {
  return from_tree<T>(parse(bytes));
}

}  // namespace jobq::protocol::packing
