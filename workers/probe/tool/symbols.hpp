#pragma once

#include <cstdint>
#include <string>
#include <vector>

struct Dwfl_Module;  // NOLINT(readability-identifier-naming)

namespace jobq::workers {

/// The functions of one program or library, by address. libdw's own look-up reads the whole table
/// for each address, which in LibTorch takes milliseconds.
class Symbols {
 public:
  /// `module` must outlive it.
  explicit Symbols(Dwfl_Module* module);

  /// Empty if no symbol covers the address, as in a library that is stripped.
  [[nodiscard]] std::string name_at(std::uint64_t address) const;

 private:
  struct Function {
    std::uint64_t start = 0;
    std::uint64_t size = 0;
    const char* symbol = nullptr;
  };

  std::vector<Function> functions_;
};

}  // namespace jobq::workers
