#include "workers/host/memory_sample.hpp"

#include <algorithm>

#include "base/processes.hpp"
#include "workers/host/kernel_text.hpp"
#include "workers/host/process_tree.hpp"
#include "workers/host/warm_name.hpp"

namespace jobq::workers {
namespace {

/// So that a trainer under a shell costs no more to measure than one alone.
constexpr std::int64_t worth_sharing_out = 4 << 20;

/// Quick to read, but counts a shared page in full.
std::int64_t resident_bytes(int pid) {
  const std::string status = read_process_file(pid, "status");
  return 1024 * (keyed_number(status, "RssAnon:").value_or(0) +
                 keyed_number(status, "RssShmem:").value_or(0));
}

/// Divides each page among its users, which takes the kernel a walk over the page tables.
std::int64_t proportional_bytes(int pid) {
  const std::string rollup = read_process_file(pid, "smaps_rollup");
  if (const auto anonymous = keyed_number(rollup, "Pss_Anon:")) {
    return 1024 * (*anonymous + keyed_number(rollup, "Pss_Shmem:").value_or(0));
  }
  // Before Linux 5.3 there is only a total, which includes mapped files.
  const auto total = keyed_number(rollup, "Pss:");
  return total ? std::min(1024 * *total, resident_bytes(pid)) : resident_bytes(pid);
}

}  // namespace

std::int64_t memory_held_by(const std::vector<int>& pids) {
  std::vector<int> large;
  std::int64_t total = 0;
  for (const int pid : pids) {
    if (const std::int64_t bytes = resident_bytes(pid); bytes < worth_sharing_out) {
      total += bytes;
    } else {
      large.push_back(pid);
    }
  }
  for (const int pid : large) {
    total += large.size() > 1 ? proportional_bytes(pid) : resident_bytes(pid);
  }
  return total;
}

bool descendants_hold_more_than(int root, std::int64_t limit) {
  const auto is_over = [root, limit](std::int64_t (*measure)(int)) {
    std::int64_t total = 0;
    for (const int pid : find_descendants(root)) {
      total += is_warm_process(pid) ? 0 : measure(pid);
    }
    return total > limit;
  };
  if (!is_over(resident_bytes) || !is_over(proportional_bytes)) {
    return false;
  }
  // Shares shift while processes fork and exit, so one pass can count a page more than once.
  return is_over(proportional_bytes);
}

}  // namespace jobq::workers
