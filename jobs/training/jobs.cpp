#include "jobs/training/jobs.hpp"

#include <map>

#include <c10/util/Exception.h>

#include "jobs/ml/runtime.hpp"

namespace jobq::training {

void jobq_run_job(std::string_view name, const Invocation* invocation, Json& result) {
  const std::map<std::string_view, Json (*)(const Invocation&)> jobs = {
      {"train", train},
      {"evaluate", evaluate},
      {"fedavg", fedavg},
      {"fedavg-client", fedavg_client}};
  try {
    result = name == "check" ? Json::object({{"device", ml::describe(ml::start_runtime())}})
                             : jobs.at(name)(*invocation);
  } catch (const c10::Error& error) {
    if (ml::is_fault_of_card(error)) {
      throw ml::GpuFault(ml::first_line_of(error));
    }
    throw ml::Error(error.what_without_backtrace());
  }
}

}  // namespace jobq::training
