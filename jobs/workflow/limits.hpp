#pragma once

#include <cstddef>

// docs/reference/workflows.md states these.

namespace jobq::workflow::limits {

/// The text travels in variables, and a task's may hold 1M together with its parameters.
inline constexpr std::size_t file_bytes = 768 * 1024;
inline constexpr std::size_t nesting = 64;
/// With aliases written out.
inline constexpr std::size_t values = 500'000;
/// Of the file with aliases written out, and of one text with its variables filled in.
inline constexpr std::size_t expanded_bytes = 16 * 1024 * 1024;
inline constexpr std::size_t name_bytes = 128;
inline constexpr std::size_t expression_tokens = 10'000;
/// Templates within templates.
inline constexpr int depth = 100;
/// The items of a loop, and the steps that a file is sure to make.
inline constexpr std::size_t steps = 100'000;

}  // namespace jobq::workflow::limits
