#include <algorithm>
#include <format>
#include <iterator>

#include <nlohmann/json.hpp>

#include "base/capture.hpp"
#include "base/installation.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "clients/cli/doctor/checks.hpp"
#include "clients/cli/pass_on.hpp"
#include "queue/intake/job_command.hpp"
#include "queue/store/database.hpp"
#include "queue/store/upkeep/audit.hpp"

namespace jobq::cli {
namespace {

using enum Severity;

Finding check_training_on(const nlohmann::json& gpu) {
  const std::string name = "GPU " + gpu.at("id").get<std::string>();
  const Captured job =
      capture({"/usr/bin/env", "CUDA_DEVICE_ORDER=PCI_BUS_ID",
               "CUDA_VISIBLE_DEVICES=" + gpu.at("cuda_name").get<std::string>(),
               intake::job_command("train", current_environment()).words.front(), "check"},
              std::chrono::minutes(2));
  const auto answer = nlohmann::json::parse(job.output, nullptr, false);
  if (!job.succeeded || !answer.is_object()) {
    // Only a warning, since the user's own programs may bring a PyTorch that can use it.
    return {"train", warning, std::format("cannot use {}: {}", name, trim(job.complaint)),
            "mend that, then restart the workers"};
  }
  if (!answer.contains("device")) {
    return {"train", warning,
            "was not tried on " + name + ", as this host has no LibTorch for it yet",
            "run 'jq-job fetch', which the first such task would do, and then 'jq doctor' again"};
  }
  return {"train", ok, "can use " + name};
}

void check_gpus(const nlohmann::json& host, Findings& findings) {
  std::vector<std::string> gpus;
  for (const auto& gpu : host.at("gpus")) {
    gpus.push_back(gpu.at("id").get<std::string>() + ": " + gpu.at("model").get<std::string>());
  }
  if (!gpus.empty() || host.at("notices").empty()) {
    findings.push_back({"gpus", ok, gpus.empty() ? "none found" : join(gpus, ", ")});
  }
  if (fs::exists(share_folder() / "jobs.d/train.json")) {
    std::ranges::transform(host.at("gpus"), std::back_inserter(findings), check_training_on);
  }
  for (const auto& notice : host.at("notices")) {
    const auto detail = notice.at("detail").get<std::string>();
    if (notice.at("kind") == "gpu-error") {
      findings.push_back({"gpus", problem, detail, "mend that, then restart the workers"});
    } else {
      findings.push_back({"gpus", warning, detail,
                          "nvidia-smi shows the program; to share the device with it, set "
                          "JQ_GPU_BUSY_AT to a larger size"});
    }
  }
}

void report_host(const nlohmann::json& host, Findings& findings) {
  findings.push_back({"host", ok,
                      std::format("{} CPUs and {} of memory", host.at("cpus").get<int>(),
                                  format_size(host.at("memory").get<std::int64_t>()))});
  findings.push_back({"memory-limits", ok,
                      host.at("memory_limits") == "cgroup"
                          ? "enforced by cgroups"
                          : "enforced by sampling, for a worker started from this shell"});
  check_gpus(host, findings);
}

}  // namespace

void check_sqlite(Findings& findings) {
  const std::string version = store::sqlite_version();
  if (store::has_wal_reset_fault(version)) {
    findings.push_back({"sqlite", problem,
                        version + " can corrupt a database that several processes write",
                        "build with './dev build', or against SQLite 3.51.3 or later"});
  } else {
    findings.push_back({"sqlite", ok, version});
  }
}

void check_host(Findings& findings) {
  const Captured worker =
      capture({bin_folder() / "jq-worker", "--describe"}, std::chrono::minutes(1));
  const auto host = nlohmann::json::parse(worker.output, nullptr, false);
  if (worker.succeeded && host.is_object()) {
    report_host(host, findings);
  } else {
    findings.push_back({"host", problem, worker.complaint,
                        "run 'jq-worker --describe' and nvidia-smi, to see which of them fails"});
  }
}

void check_path(const Environment& environment, Findings& findings) {
  const std::vector<fs::path> programs = jq_programs_on_path(environment);
  const auto is_ours = [](const fs::path& program) {
    std::error_code absent;
    return fs::equivalent(program, "/proc/self/exe", absent);
  };
  if (programs.empty() || !is_ours(programs.front())) {
    findings.push_back({"path", warning,
                        programs.empty() ? "no jq is on PATH"
                                         : std::format("'jq' runs {}, which is not this program",
                                                       programs.front().string()),
                        std::format("put {} first on PATH, or call jobq", bin_folder().string())});
    return;
  }
  const auto other = std::ranges::find_if_not(programs, is_ours);
  findings.push_back({"path", ok,
                      other == programs.end()
                          ? "'jq' is this program; there is no JSON jq to pass other calls to"
                          : "'jq' is this program, and passes other calls to " + other->string()});
}

}  // namespace jobq::cli
