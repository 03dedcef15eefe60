#pragma once

#include <optional>
#include <span>
#include <string>

#include "queue/model/resources.hpp"

namespace jobq {

/// Why none of `workers` could ever run a task, going by those that come closest: "needs 8 GPUs;
/// the largest worker has 4". Nullopt if one could. With no workers: "no worker is running".
std::optional<std::string> explain_shortfall(const Needs& needs, std::span<const Capacity> workers);

/// How much of one resource a task asks for: "2 CPUs", "0.25 of a GPU", "the label site=lab".
std::string describe_need(const Needs& needs, Resource resource);

/// "1 task", "2 tasks".
std::string counted(std::int64_t count, std::string_view noun);

}  // namespace jobq
