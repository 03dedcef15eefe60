#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "jobs/training/params.hpp"

namespace jobq::training {

struct Invocation {
  Params params;
  std::optional<std::filesystem::path> save_to;  ///< Also gets train's last checkpoint.
};

// Each returns the job's result, or null if it has none yet: it stopped on request, or spawned.
// They throw ml::Error.
Json train(const Invocation& invocation);
Json evaluate(const Invocation& invocation);
Json fedavg(const Invocation& invocation);
Json fedavg_client(const Invocation& invocation);

/// The one way into the code that needs LibTorch. Besides the jobs it knows `check`, which takes no
/// invocation, and says which device they would compute on.
using RunJob = void(std::string_view name, const Invocation* invocation, Json& result);
extern "C" RunJob jobq_run_job;

}  // namespace jobq::training
