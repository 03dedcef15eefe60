// The text and the numbers that a step leaves.
#pragma once
#include <map>
#include <optional>
#include <string>

#include "base/file.hpp"

namespace jobq::step {

/// Argo's limit for a result, and ours for a step's output parameters together.
constexpr std::size_t most_value_bytes = 256 << 10;

/// With U+FFFD for each zero byte, and for what is not UTF-8.
std::string as_text(const std::string& bytes);

/// The end of what a program printed, as Argo gives it.
std::string as_result(std::string output);

/// Nullopt if there is no such file. Takes its size from `room`, and throws StepError past that.
std::optional<std::string> read_parameter(const fs::path& file, const std::string& name,
                                          std::size_t& room);

/// Reads Onepanel's `[{"name": ..., "value": ...}]`. Throws std::runtime_error.
std::map<std::string, double> read_metrics(const fs::path& file);

/// The exit code of a program, and the last line of its log.
std::string describe_end(int exit_code, const fs::path& log);

std::string describe(const fs::filesystem_error& error);

}  // namespace jobq::step
