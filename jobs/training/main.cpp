#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <new>
#include <span>
#include <string_view>
#include <vector>

#include <jobq/task.hpp>
#include <jobq/warm.hpp>

#include "base/text.hpp"
#include "descriptions.hpp"
#include "jobs/ml/log.hpp"
#include "jobs/training/libtorch.hpp"

namespace jobq::training {
namespace {

using Arguments = std::span<const std::string_view>;

struct Job {
  std::string_view name;
  std::string_view description;
};

constexpr std::array<Job, 4> jobs = {{{"train", train_description},
                                      {"evaluate", evaluate_description},
                                      {"fedavg", fedavg_description},
                                      {"fedavg-client", fedavg_client_description}}};

constexpr std::string_view usage = R"(Usage: jq-job train [--param NAME=VALUE]... [--save FOLDER]
       jq-job evaluate [--param NAME=VALUE]...
       jq-job fetch | check

Runs a built-in job. Workers run it for 'jq enqueue --job NAME', but it also runs by hand:
  jq-job train --param data=line --param epochs=20 --save fit
  jq-job evaluate --param checkpoint=fit

The job fedavg needs a queue for its clients. 'jq-job NAME --help' lists a job's parameters.

The jobs need LibTorch, which they fetch on first use. 'jq-job fetch' does that ahead of time.
'jq-job check' prints as JSON the device that they would use, and fetches nothing.
)";

Invocation parse(const Job& job, Arguments options) {
  Invocation invocation{.params = Params(job.description)};
  // With options, it is a command of the user's own, and the task's parameters are not meant for
  // it.
  if (options.empty()) {
    for (const auto& [name, value] : task::params().fields()) {
      invocation.params.set(name, value);
    }
  }
  for (; !options.empty(); options = options.subspan(2)) {
    const bool is_save = options[0] == "--save" && job.name == "train";
    if (options[0] != "--param" && !is_save) {
      throw Misuse("unexpected ", quote(options[0]), "; see 'jq-job --help'");
    }
    if (options.size() < 2) {
      throw Misuse(options[0], " needs a value; see 'jq-job --help'");
    }
    if (is_save) {
      invocation.save_to = options[1];
    } else {
      invocation.params.set_from_text(options[1]);
    }
  }
  invocation.params.check_exclusive();
  return invocation;
}

const Job* find_job(Arguments arguments) {
  const auto* job = std::ranges::find(jobs, arguments.empty() ? "" : arguments[0], &Job::name);
  return job == jobs.end() ? nullptr : job;
}

int run_job(int argc, char** argv) {
  RunJob& run = load_jobs();
  task::stay_warm(argc, argv);
  // A task that was forked from a warm process has arguments of its own.
  const std::vector<std::string_view> arguments(argv + 1, argv + argc);
  const Job* const job = find_job(arguments);
  if (job == nullptr) {
    throw Misuse("expected the job train, evaluate or fedavg; see 'jq-job --help'");
  }
  const Invocation invocation = parse(*job, Arguments(arguments).subspan(1));
  Json result;
  run(job->name, &invocation, result);
  if (result.is_null()) {
    if (task::stop_requested()) {
      ml::say("Stopped on request");
    }
    return task::stop_exit_code();
  }
  task::result(result.fields());
  ml::say(result.text());
  return 0;
}

void check() {
  Json result = Json::object({});
  if (has_libtorch()) {
    load_jobs()("check", nullptr, result);
  }
  ml::say(result.text());
}

int run(int argc, char** argv) {
  const std::vector<std::string_view> arguments(argv + 1, argv + argc);
  const std::string_view name = arguments.empty() ? "" : arguments[0];
  const Job* const job = find_job(arguments);
  if (std::ranges::any_of(arguments, [](auto word) { return word == "--help" || word == "-h"; })) {
    std::cout << (job == nullptr ? std::string(usage) : Params(job->description).help());
  } else if (job != nullptr) {
    if (arguments.size() > 1) {
      parse(*job, Arguments(arguments).subspan(1));  // A typing error should not wait for a fetch.
    }
    return run_job(argc, argv);
  } else if (name == "fetch") {
    fetch_libtorch();
  } else if (name == "check") {
    check();
  } else {
    throw Misuse("expected the job train, evaluate or fedavg, found ", quote(name),
                 "; see 'jq-job --help'");
  }
  return 0;
}

/// A task's error shows the end of stderr. TorchScript's tracebacks have their cause last, too.
void print_error(std::string_view message) {
  message = message.substr(0, message.find_last_not_of('\n') + 1);
  const std::size_t last_line = message.rfind('\n') + 1;
  std::cerr << message.substr(0, last_line) << "jq-job: error: " << message.substr(last_line)
            << '\n';
}

int run_and_report(int argc, char** argv) {
  try {
    return run(argc, argv);
  } catch (const Misuse& error) {
    print_error(error.what());
    return 2;
  } catch (const ml::GpuFault& error) {
    print_error(error.what());
    task::gpu_fault(error.what());
    return 3;
  } catch (const std::bad_alloc&) {
    print_error("there is not enough memory; use less data or a smaller model, or give it more");
  } catch (const std::exception& error) {
    print_error(error.what());
  }
  return 1;
}

/// Without LibTorch's static destructors, which unregister every operator: that takes longer than a
/// client of fedavg trains.
[[noreturn]] void exit_at_once(int status) {
  // LLVM's OpenMP would leave a file in /dev/shm.
  if (void* const release = dlsym(RTLD_DEFAULT, "omp_pause_resource_all")) {
    constexpr int omp_pause_hard = 2;
    reinterpret_cast<int (*)(int)>(release)(omp_pause_hard);
  }
  std::cout.flush();
  std::fflush(nullptr);
  std::_Exit(status);
}

}  // namespace
}  // namespace jobq::training

int main(int argc, char** argv) {
  jobq::training::exit_at_once(jobq::training::run_and_report(argc, argv));
}
