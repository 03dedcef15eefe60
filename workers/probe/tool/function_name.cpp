#include "workers/probe/tool/function_name.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <string_view>

namespace jobq::workers {
namespace {

/// The length of an `operator<<` or the like at the start, whose brackets open nothing; else 1.
std::size_t token_length(std::string_view text) {
  constexpr std::string_view word = "operator";
  if (!text.starts_with(word)) {
    return 1;
  }
  if (text.substr(word.size()).starts_with("()")) {
    return word.size() + 2;
  }
  return std::min(text.find_first_not_of("<>=-", word.size()), text.size());
}

std::string without_brackets(std::string_view text) {
  std::string kept;
  for (int depth = 0; !text.empty();) {
    const std::string_view token = text.substr(0, token_length(text));
    if (token == "<" || token == "(") {
      ++depth;
    } else if (token == ">" || token == ")") {
      depth = std::max(depth - 1, 0);
    } else if (depth == 0) {
      kept += token;
    }
    text.remove_prefix(token.size());
  }
  return kept;
}

void remove_all(std::string& text, std::string_view part) {
  for (std::size_t at = text.find(part); at != std::string::npos; at = text.find(part, at)) {
    text.erase(at, part.size());
  }
}

}  // namespace

std::string function_name(const std::string& symbol) {
  // After these come a version, or what the optimiser made of it, as in `train.cold`.
  std::string bare = symbol.substr(0, symbol.find('@'));
  if (!bare.starts_with("_Z")) {
    return bare;
  }
  bare = bare.substr(0, bare.find('.'));
  const std::unique_ptr<char, void (*)(void*)> demangled(
      abi::__cxa_demangle(bare.c_str(), nullptr, nullptr, nullptr), std::free);
  if (!demangled) {
    return bare;
  }
  std::string name = demangled.get();
  remove_all(name, "(anonymous namespace)::");
  name = without_brackets(name);
  for (const std::string_view noise : {" const", " &&", " &", "[abi:cxx11]"}) {
    remove_all(name, noise);
  }
  name.erase(name.find_last_not_of(' ') + 1);
  return name.substr(name.rfind(' ', name.find("operator ")) + 1);
}

}  // namespace jobq::workers
