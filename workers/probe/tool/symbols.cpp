#include "workers/probe/tool/symbols.hpp"

#include <algorithm>
#include <cstring>
#include <ranges>

#include <elfutils/libdwfl.h>

#include "workers/probe/tool/function_name.hpp"

namespace jobq::workers {

Symbols::Symbols(Dwfl_Module* module) {
  const int count = ::dwfl_module_getsymtab(module);
  for (int index = 1; index < count; ++index) {
    GElf_Sym symbol{};
    GElf_Addr start = 0;
    const char* name =
        ::dwfl_module_getsym_info(module, index, &symbol, &start, nullptr, nullptr, nullptr);
    if (name != nullptr && symbol.st_size > 0 && GELF_ST_TYPE(symbol.st_info) == STT_FUNC) {
      functions_.push_back({.start = start, .size = symbol.st_size, .symbol = name});
    }
  }
  std::ranges::sort(functions_, {}, &Function::start);
}

std::string Symbols::name_at(std::uint64_t address) const {
  const auto after = std::ranges::upper_bound(functions_, address, {}, &Function::start);
  if (after == functions_.begin()) {
    return "";
  }
  // Of `read`, `__read` and `__libc_read`, people know the shortest.
  const Function function = std::ranges::min(
      std::ranges::equal_range(functions_, std::prev(after)->start, {}, &Function::start), {},
      [](const Function& alias) { return std::strlen(alias.symbol); });
  return address < function.start + function.size ? function_name(function.symbol) : "";
}

}  // namespace jobq::workers
