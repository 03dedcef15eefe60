#include "provisioners/bootstrap/bundles.hpp"

#include <format>
#include <functional>
#include <map>
#include <mutex>
#include <span>

#include "base/errors.hpp"
#include "base/installation.hpp"
#include "base/text.hpp"
#include "provisioners/bootstrap/libtorch.hpp"
#include "provisioners/bootstrap/machine_folder.hpp"
#include "queue/intake/job_catalogue.hpp"
#include "workers/probe/py_spy_path.hpp"

namespace jobq::provisioners {
namespace {

/// Makes each once, and holds up only the threads that want the same. After an exception, the next
/// call tries again.
std::shared_ptr<const Bundle> shared_bundle(const std::string& key,
                                            const std::function<Bundle()>& make) {
  struct Entry {
    std::mutex mutex;
    std::shared_ptr<const Bundle> bundle;
  };
  static std::mutex mutex;
  static std::map<std::string, Entry> entries;
  std::unique_lock all(mutex);
  Entry& entry = entries[key];
  all.unlock();

  const std::scoped_lock lock(entry.mutex);
  if (!entry.bundle) {
    entry.bundle = std::make_shared<const Bundle>(make());
  }
  return entry.bundle;
}

/// Takes the place of a program that was not sent, so that its tasks fail with advice.
BundleFile stand_in(std::string_view program, std::string_view advice) {
  const std::string message =
      std::format("{} is not on this machine; add its pool with {}", program, advice);
  return BundleFile::script("#!/bin/sh\nprintf '%s\\n' " + sh_word(message) + " >&2\nexit 127\n");
}

void add_job(Bundle& bundle, const intake::JobDescription& job, bool with_program) {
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
  intake::JobCatalogue catalogue(origin);
  for (const std::string& name : catalogue.names()) {
    try {
      add_job(bundle, catalogue.find(name), context.pool.worker.send_jobs);
    } catch (const UsageError&) {  // NOLINT(bugprone-empty-catch): `jq enqueue` refuses it too.
    }
  }
}

Bundle make_worker_bundle(const storage::QueuePaths& queue, const ProvisionerContext& context) {
  Bundle bundle;
  const fs::path& bin = bin_folder();
  std::vector<fs::path> programs{bin / "jq-worker", bin / "jq-keeper", bin / "jq-probe",
                                 bin / "jq-uv", bin / "jobq"};
  if (const fs::path py_spy = workers::own_py_spy(); !py_spy.empty()) {
    programs.push_back(py_spy);
  }
  for (const fs::path& for_workflows : {bin / "jq-workflow", share_folder() / "bwrap"}) {
    if (fs::exists(for_workflows)) {
      programs.push_back(fs::canonical(for_workflows));
    }
  }
  if (loads_pinned_libtorch()) {
    programs.push_back(bin / "jq-job");
    for (const fs::path name : {"jobs.so", "nccl.so", "libtorch.sh"}) {
      bundle.files.emplace("share/jobq" / name, BundleFile::copy_of(share_folder() / name));
    }
  }
  bundle.add_programs(programs);
  bundle.files.try_emplace("bin/jq-job",
                           stand_in("jq-job",
                                    "--send-jobs to send this installation's, or with "
                                    "--jobs-prefix DIR to use a build that is there"));
  for (const fs::path& file : fs::recursive_directory_iterator(share_folder() / "python")) {
    if (file.extension() == ".py" || file.parent_path().extension() == ".dist-info") {
      bundle.files.emplace("share/jobq" / file.lexically_relative(share_folder()),
                           BundleFile::copy_of(file));
    }
  }
  add_jobs(bundle, context);
  bundle.seal("worker", queue.local());
  return bundle;
}

}  // namespace

std::shared_ptr<const Bundle> worker_bundle(const storage::QueuePaths& queue,
                                            const ProvisionerContext& context) {
  return shared_bundle(context.pool.worker.send_jobs ? "worker with jobs" : "worker",
                       [&] { return make_worker_bundle(queue, context); });
}

std::shared_ptr<const Bundle> program_bundle(const storage::QueuePaths& queue,
                                             const std::string& kind, const fs::path& program) {
  return shared_bundle(kind, [&] {
    Bundle bundle;
    bundle.add_programs(std::span(&program, 1));
    bundle.seal(kind, queue.local());
    return bundle;
  });
}

std::shared_ptr<const Bundle> libtorch_bundle(const storage::QueuePaths& queue,
                                              const std::string& build) {
  if (build != "cpu" && build != "cu126" && build != "cu128" && build != "cu130") {
    throw UserError("the machine has asked for a build of LibTorch that is unknown: " +
                    quote(build));
  }
  return shared_bundle("libtorch-" + build, [&] {
    Bundle bundle;
    for (const auto& [name, path] : libtorch_files(build)) {
      bundle.files.emplace(name, BundleFile::copy_of(path));
    }
    bundle.seal("libtorch-" + build, queue.local());
    return bundle;
  });
}

}  // namespace jobq::provisioners
