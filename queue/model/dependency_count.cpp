#include "queue/model/dependency_count.hpp"

#include <algorithm>
#include <variant>

#include "base/errors.hpp"

namespace jobq {

void check_dependency_limit(std::size_t dependencies) {
  if (dependencies > 5'000'000) {
    throw UsageError(
        "this makes more than 5,000,000 dependencies; put one task between the two sets, "
        "which waits for the first and is waited for by the second");
  }
}

void DependencyCount::add(const TaskSpec& spec, std::size_t line) {
  const std::hash<std::string> hash;
  for (const Dependency& dependency : spec.dependencies) {
    if (const auto* name = std::get_if<std::string>(&dependency.on)) {
      awaited_names_.push_back(hash(*name));
    } else {
      ++certain_;
    }
  }
  for (const std::string& name : spec.after_groups) {
    Group& group = groups_[name];
    ++group.waiters;
    waits_for_other_groups_ += name == spec.group ? 0 : 1;
    certain_ += group.last_line == line ? group.members_before_last_line : group.members;
  }
  check_dependency_limit(std::max(certain_, waits_for_other_groups_) + awaited_names_.size());

  if (!spec.name.empty()) {
    names_.push_back(hash(spec.name));
  }
  if (!spec.group.empty()) {
    Group& group = groups_[spec.group];
    if (group.last_line != line) {
      group.last_line = line;
      group.members_before_last_line = group.members;
    }
    ++group.members;
  }
}

void DependencyCount::check(const GroupSize& in_queue) {
  std::size_t total = certain_;
  if (!awaited_names_.empty()) {
    std::ranges::sort(names_);
  }
  for (const std::size_t name : awaited_names_) {
    // One that no task has is an id written as text.
    total += std::max<std::size_t>(std::ranges::equal_range(names_, name).size(), 1);
  }
  for (const auto& [name, group] : groups_) {
    total += group.waiters > 0 ? group.waiters * in_queue(name) : 0;
  }
  check_dependency_limit(total);
}

}  // namespace jobq
