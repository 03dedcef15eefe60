#include "clients/display/task_terms.hpp"

#include "base/text.hpp"
#include "base/units.hpp"
#include "clients/display/formats.hpp"
#include "queue/model/shortfall.hpp"

namespace jobq::display {
namespace {

std::string seconds_text(double seconds) {
  return format_duration(std::chrono::round<Millis>(std::chrono::duration<double>(seconds)));
}

}  // namespace

std::string describe_needs(const store::ViewRow& task) {
  std::vector<std::string> needs{counted(task.integer("cpus"), "CPU")};
  if (task.number("gpus") > 0) {
    needs.push_back(task.text("gpus") + (task.number("gpus") > 1 ? " GPUs" : " GPU") +
                    (task.has("gpu_type") ? " of type " + task.text("gpu_type") : ""));
  }
  if (task.has("memory")) {
    needs.push_back(format_size(task.integer("memory")) + " of memory");
  }
  if (task.text("pool") != default_pool) {
    needs.push_back("pool " + task.text("pool"));
  }
  if (!task["labels"].items.empty()) {
    needs.push_back("labels " + describe_pairs(task["labels"]));
  }
  for (const JsonValue& volume : task["volumes"].items) {
    needs.push_back("volume " + volume.text);
  }
  for (const JsonValue& volume : task["queue_volumes"].items) {
    needs.push_back("queue volume " + volume.text);
  }
  return (task.has("ranks") ? counted(task.integer("ranks"), "rank") + ", each with " : "") +
         join(needs, ", ");
}

std::string describe_policy(const store::ViewRow& task) {
  std::vector<std::string> policy{"priority " + task.text("priority"),
                                  "retries " + task.text("retries")};
  if (task.integer("retries") > 0) {
    policy.push_back("backoff " + seconds_text(task.number("backoff_seconds")));
  }
  if (task.has("timeout_seconds")) {
    policy.push_back("timeout " + seconds_text(task.number("timeout_seconds")));
  }
  if (task.has("stall_seconds")) {
    policy.push_back("stall " + seconds_text(task.number("stall_seconds")));
  }
  policy.push_back("grace " + seconds_text(task.number("grace_seconds")));
  for (const char* column : {"preempt", "preemptible"}) {
    if (task.integer(column) != 0) {
      policy.emplace_back(column);
    }
  }
  for (const char* column : {"keep", "best"}) {
    if (task.has(column)) {
      policy.push_back(std::string(column) + ' ' + task.text(column));
    }
  }
  return join(policy, ", ");
}

std::string describe_commit(const store::ViewRow& row, const std::string& prefix) {
  return row.text(prefix + "git_commit") +
         (row.integer(prefix + "git_dirty") != 0 ? " (dirty)" : "");
}

}  // namespace jobq::display
