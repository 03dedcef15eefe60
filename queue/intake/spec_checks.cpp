#include "queue/intake/spec_checks.hpp"

#include <algorithm>
#include <format>
#include <map>

#include "base/text.hpp"
#include "queue/intake/limits.hpp"
#include "queue/intake/values.hpp"
#include "queue/model/placeholder_syntax.hpp"
#include "queue/model/preload.hpp"
#include "queue/storage/volumes.hpp"

namespace jobq::intake {
namespace {

std::size_t bytes_of_pairs(const auto& pairs) {
  std::size_t bytes = 0;
  for (const auto& [name, value] : pairs) {
    bytes += name.size() + value.size() + 2;
  }
  return bytes;
}

void add_doubts_about_braces(std::string_view text, std::vector<std::string>& doubts) {
  if (text.find("{jq.") == std::string_view::npos) {
    return;
  }
  for (const Braces& braces : find_braces(text)) {
    if (braces.name.starts_with("jq.") && !parse_run_placeholder(braces.name)) {
      doubts.push_back(quote(text.substr(braces.start, braces.end - braces.start)) +
                       " is no placeholder, and stays as it is; there are {jq.output}, "
                       "{jq.checkpoint} and {jq.input.NAME.output}, .checkpoint and .result.KEY");
    }
  }
}

}  // namespace

void settle_program(Program& program) {
  if (!program.job.empty()) {
    if (!program.command.empty()) {
      throw UsageError(std::format(
          "job {} takes no command, but {} is given; a parameter is written --param KEY=VALUE",
          quote(program.job), quote(program.command.front())));
    }
    if (program.shell) {
      throw UsageError("--shell is for a command, not for a job");
    }
    return;
  }
  if (program.command.empty()) {
    throw UsageError("there is nothing to run; give a command, or --job NAME");
  }
  if (trim(program.command.front()).empty()) {
    throw UsageError("the command's first word is empty; is a variable unset?");
  }
  naming_place([] { return std::string("in the command, "); },
               [&] { std::ranges::for_each(program.command, check_text); });
  if (program.shell) {
    program.command = {"sh", "-c", join(program.command, " ")};
  }
}

std::string checked_image(const std::string& image) {
  if (checked_name(image).starts_with('-')) {
    throw UsageError(quote(image) +
                     " is no image; options for the engine go in the worker's --container-command");
  }
  return image;
}

void check_job_suits_image(const Program& program, const std::vector<std::string>& job_command) {
  const std::string name = split(job_command.front(), '/').back();
  if (!program.image.empty() && (name == "jq-job" || name == "jq-workflow")) {
    throw UsageError("the job " + quote(program.job) +
                     " is built in, and brings its own libraries; leave out --image");
  }
}

void check_preload(const TaskSpec& spec) {
  if (!spec.env.contains(preload_variable) || spec.program.command.empty()) {
    return;
  }
  const std::string& program = spec.program.command.front();
  if (!names_python(program) && !program.ends_with(".py") && !program.ends_with('}')) {
    throw UsageError("--preload is for a Python command, and this one runs " + quote(program) +
                     "; begin it with 'python', or leave --preload out");
  }
}

void check_needs(const Needs& needs) {
  if (!needs.gpu_type.empty() && needs.gpu_millis == 0) {
    throw UsageError("--gpu-type " + quote(needs.gpu_type) + " asks for no GPU; add --gpus 1");
  }
}

void check_volumes(const TaskSpec& spec) {
  std::map<std::string, std::string> names;
  for (const std::string& name : spec.needs.volumes) {
    names[storage::volume_variable(name)] = name;
  }
  for (const std::string& name : spec.queue_volumes) {
    const auto& [variable, other] = *names.try_emplace(storage::volume_variable(name), name).first;
    if (other != name) {
      throw UsageError(std::format("the volumes {} and {} would both be ${}; rename one",
                                   quote(other), quote(name), variable));
    }
  }
}

std::size_t check_size(const TaskSpec& spec) {
  const Program& program = spec.program;
  if (program.params.size() + std::string_view("JQ_PARAMS=").size() > limits::word_bytes) {
    throw UsageError(std::format(
        "the parameters take {} bytes, over the limit of 128K for $JQ_PARAMS; put them in a file",
        program.params.size()));
  }
  std::size_t bytes = program.params.size() + bytes_of_pairs(spec.env) + bytes_of_pairs(spec.data);
  for (const std::string& word : program.command) {
    if (word.size() > limits::word_bytes) {
      throw UsageError(std::format(
          "a word of the command has {} bytes, over the limit of 128K; put it in a file",
          word.size()));
    }
    bytes += word.size() + 1 + sizeof(char*);
  }
  if (bytes > limits::command_bytes) {
    throw UsageError(
        std::format("the command, its parameters and its variables take {} bytes, over the limit "
                    "of 1M; put them in a file",
                    bytes));
  }
  if (std::max(spec.name.size(), spec.key.size()) > limits::name_bytes) {
    throw UsageError(
        std::format("with its parameters, the name or the key is over the limit of {} bytes",
                    limits::name_bytes));
  }
  constexpr std::size_t bytes_per_dependency = 32;
  return bytes + spec.name.size() + spec.key.size() + bytes_of_pairs(spec.tags) +
         spec.dependencies.size() * bytes_per_dependency;
}

void check_supervision(const Supervision& supervision) {
  if (const std::optional<Wake>& wake = supervision.wake; wake && !wake->steps.empty()) {
    const std::vector<std::int64_t>& steps = wake->steps;
    if (wake->metric.empty() || steps.size() > most_wake_steps || steps.front() < 0 ||
        std::ranges::adjacent_find(steps, std::greater_equal()) != steps.end()) {
      throw UsageError(std::format(
          "the steps of 'wake' need a metric, and must be at most {} rising whole numbers",
          most_wake_steps));
    }
  }
  if (supervision.wake && !supervision.wake->metric.empty()) {
    checked_name(supervision.wake->metric);
  }
  if (std::max(supervision.stops.size(), supervision.discards.size()) > limits::spawn.tasks) {
    throw UsageError(
        std::format("an attempt may stop or discard at most {} children", limits::spawn.tasks));
  }
  for (const ChildStop& stop : supervision.stops) {
    check_text(stop.reason);
    if (stop.reason.size() > 4 * limits::kibibyte) {
      throw UsageError("the reason for a stop may hold at most 4 KiB");
    }
  }
}

std::vector<std::string> doubts_about(const Program& program) {
  std::vector<std::string> doubts;
  add_doubts_about_braces(program.params, doubts);
  for (const std::string& word : program.command) {
    add_doubts_about_braces(word, doubts);
  }
  if (program.command.size() == 1) {
    const std::string& word = program.command.front();
    if (word.find(' ') < word.find('/')) {
      doubts.push_back(quote(word) +
                       " is taken as the name of one program; to run it as a line, add --shell");
    }
  }
  return doubts;
}

}  // namespace jobq::intake
