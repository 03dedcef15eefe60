#include "workers/host/memory_limit.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utility>

#include "workers/host/cgroup.hpp"
#include "workers/host/kernel_text.hpp"
#include "workers/host/memory_sample.hpp"

namespace jobq::workers {
namespace {

class SampledLimit final : public MemoryLimit {
 public:
  explicit SampledLimit(std::int64_t bytes) : bytes_(bytes) {}

  [[nodiscard]] int join_descriptor() const override { return -1; }

  [[nodiscard]] bool exceeded() override {
    exceeded_ = exceeded_ || descendants_hold_more_than(::getpid(), bytes_);
    return exceeded_;
  }

 private:
  std::int64_t bytes_;
  bool exceeded_ = false;
};

class CgroupLimit final : public MemoryLimit {
 public:
  explicit CgroupLimit(fs::path folder) : folder_(std::move(folder)) {}
  CgroupLimit(const CgroupLimit&) = delete;
  CgroupLimit& operator=(const CgroupLimit&) = delete;
  ~CgroupLimit() override { ::rmdir(folder_.c_str()); }

  [[nodiscard]] bool create(std::int64_t bytes) {
    ::rmdir(folder_.c_str());  // A killed keeper may have left one, with its count of kills.
    if (::mkdir(folder_.c_str(), 0755) != 0 ||
        !write_cgroup_file(folder_ / "memory.max", std::to_string(bytes))) {
      return false;
    }
    // Not every kernel has these two, and the limit holds without them.
    write_cgroup_file(folder_ / "memory.swap.max", "0");
    write_cgroup_file(folder_ / "memory.oom.group", "1");
    members_ = File(::open((folder_ / "cgroup.procs").c_str(), O_WRONLY | O_CLOEXEC));
    return static_cast<bool>(members_);
  }

  [[nodiscard]] int join_descriptor() const override { return members_.descriptor(); }

  [[nodiscard]] bool exceeded() override {
    // A kill without an `oom` event means that the host ran out, and not this task.
    const std::string events = read_cgroup_file(folder_ / "memory.events");
    return keyed_number(events, "oom ") > 0 && keyed_number(events, "oom_kill ") > 0;
  }

 private:
  fs::path folder_;
  File members_;
};

}  // namespace

std::unique_ptr<MemoryLimit> limit_memory(std::int64_t bytes, const fs::path& cgroups,
                                          const std::string& name) {
  if (!cgroups.empty()) {
    if (auto limit = std::make_unique<CgroupLimit>(cgroups / name); limit->create(bytes)) {
      return limit;
    }
  }
  return std::make_unique<SampledLimit>(bytes);
}

}  // namespace jobq::workers
