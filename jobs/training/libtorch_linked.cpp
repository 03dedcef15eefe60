#include "jobs/training/libtorch.hpp"

namespace jobq::training {

bool has_libtorch() {
  return true;
}

void fetch_libtorch() {}

RunJob& load_jobs() {
  return jobq_run_job;
}

}  // namespace jobq::training
