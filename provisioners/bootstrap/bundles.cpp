#include "provisioners/bootstrap/bundles.hpp"

#include <format>
#include <map>
#include <mutex>

#include "base/errors.hpp"
#include "base/installation.hpp"
#include "base/text.hpp"
#include "provisioners/bootstrap/libtorch.hpp"
#include "provisioners/bootstrap/machine_folder.hpp"
#include "queue/intake/job_catalogue.hpp"
#include "workers/probe/py_spy_path.hpp"

namespace jobq {
namespace {

class SharedBundle {
 public:
  /// After an exception, the next call tries again.
  std::shared_ptr<const Bundle> get(const auto& make) {
    const std::scoped_lock lock(mutex_);
    if (!bundle_) {
      bundle_ = std::make_shared<const Bundle>(make());
    }
    return bundle_;
  }

 private:
  std::mutex mutex_;
  std::shared_ptr<const Bundle> bundle_;
};

/// Takes the place of a program that was not sent, so that its tasks fail with advice.
BundleFile stand_in(std::string_view program, std::string_view advice) {
  const std::string message =
      std::format("{} is not on this machine; add its pool with {}", program, advice);
  return BundleFile::script("#!/bin/sh\nprintf '%s\\n' " + sh_word(message) + " >&2\nexit 127\n");
}

void add_job(Bundle& bundle, const JobDescription& job, bool with_program) {
  const fs::path folder = "share/jobq/jobs.d";
  const std::string& written = job.command.front();
  const fs::path program = fs::path(written).lexically_normal();
  const fs::path source = job.file.parent_path() / program;
  if (written.find('/') != std::string::npos && program.is_relative()) {
    if (*program.begin() == ".." || !fs::is_regular_file(source)) {
      return;
    }
    BundleFile file = with_program ? BundleFile::copy_of(source) : stand_in(written, "--send-jobs");
    const auto [place, is_new] = bundle.files.try_emplace(folder / program, std::move(file));
    // Two folders may each have a ./run.sh, and neither job must get the other's.
    if (!is_new && with_program &&
        place->second.read_at(0, place->second.size) != read_file(source)) {
      return;
    }
  }
  bundle.files.emplace(folder / job.file.filename(), BundleFile::copy_of(job.file));
}

/// They go where the worker looks last, so that a machine's own descriptions come first.
void add_jobs(Bundle& bundle, const ProvisionerContext& context) {
  const Origin origin{.cwd = fs::current_path(), .environment = context.environment};
  JobCatalogue catalogue(origin);
  for (const std::string& name : catalogue.names()) {
    try {
      add_job(bundle, catalogue.find(name), context.pool.worker.send_jobs);
    } catch (const UsageError&) {  // NOLINT(bugprone-empty-catch): `jq enqueue` refuses it too.
    }
  }
}

Bundle make_worker_bundle(const QueuePaths& queue, const ProvisionerContext& context) {
  Bundle bundle;
  const fs::path& bin = bin_folder();
  std::vector<fs::path> programs{bin / "jq-worker", bin / "jq-keeper", bin / "jq-probe",
                                 bin / "jobq"};
  if (const fs::path py_spy = own_py_spy(); !py_spy.empty()) {
    programs.push_back(py_spy);
  }
  for (const fs::path& for_workflows : {bin / "jq-workflow", share_folder() / "bwrap"}) {
    if (fs::exists(for_workflows)) {
      programs.push_back(fs::canonical(for_workflows));
    }
  }
  if (loads_pinned_libtorch()) {
    programs.push_back(bin / "jq-job");
    for (const fs::path name : {"jobs.so", "nccl.so"}) {
      bundle.add_module("share/jobq" / name, share_folder() / name);
    }
    bundle.files.emplace("share/jobq/libtorch.sh", BundleFile::copy_of(libtorch_script()));
  }
  bundle.add_programs(programs);
  bundle.strip_libraries();
  bundle.files.try_emplace("bin/jq-job",
                           stand_in("jq-job",
                                    "--send-jobs to send this installation's, or with "
                                    "--jobs-prefix DIR to use a build that is there"));
  for (const fs::path& file : fs::recursive_directory_iterator(share_folder() / "python")) {
    if (file.extension() == ".py") {
      bundle.files.emplace("share/jobq" / file.lexically_relative(share_folder()),
                           BundleFile::copy_of(file));
    }
  }
  add_jobs(bundle, context);
  bundle.seal("worker", queue.local() / "worker.digests");
  return bundle;
}

}  // namespace

std::shared_ptr<const Bundle> worker_bundle(const QueuePaths& queue,
                                            const ProvisionerContext& context) {
  static SharedBundle with_programs;
  static SharedBundle without_programs;
  return (context.pool.worker.send_jobs ? with_programs : without_programs).get([&] {
    return make_worker_bundle(queue, context);
  });
}

std::shared_ptr<const Bundle> uv_bundle(const QueuePaths& queue) {
  static SharedBundle shared;
  return shared.get([&] {
    Bundle bundle;
    bundle.add_programs({fs::canonical(share_folder() / "uv")});
    bundle.seal("uv", queue.local() / "uv.digests");
    return bundle;
  });
}

std::shared_ptr<const Bundle> libtorch_bundle(const QueuePaths& queue, const std::string& build) {
  static std::map<std::string, SharedBundle> shared = [] {
    std::map<std::string, SharedBundle> all;
    for (const char* name : {"cpu", "cu126", "cu128", "cu130"}) {
      all.try_emplace(name);
    }
    return all;
  }();
  if (!shared.contains(build)) {
    throw UserError("the machine has asked for a build of LibTorch that is unknown: " +
                    quote(build));
  }
  return shared.at(build).get([&] {
    Bundle bundle;
    for (const auto& [name, path] : libtorch_files(build)) {
      bundle.files.emplace(name, BundleFile::copy_of(path));
    }
    bundle.seal("libtorch-" + build, queue.local() / ("libtorch-" + build + ".digests"));
    return bundle;
  });
}

std::shared_ptr<const Bundle> jobs_bundle(const QueuePaths& queue) {
  static SharedBundle shared;
  return shared.get([&] {
    Bundle bundle;
    bundle.add_programs({bin_folder() / "jq-job"});
    bundle.seal("jobs", queue.local() / "jobs.digests");
    return bundle;
  });
}

}  // namespace jobq
