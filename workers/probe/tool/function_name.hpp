#pragma once

#include <string>

namespace jobq::workers {

/// A symbol, demangled and without return type, template arguments and parameters: with them, one
/// name in LibTorch can fill a screen.
std::string function_name(const std::string& symbol);

}  // namespace jobq::workers
