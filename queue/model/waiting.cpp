#include "queue/model/waiting.hpp"

namespace jobq {

void Waiting::add(DependencyKind kind) {
  if (kind != DependencyKind::after_failure || may_yet_fail++ == 0) {
    ++unmet;
  }
}

Waiting::Verdict Waiting::end(DependencyKind kind, TaskState state, bool unneeded) {
  if (kind == DependencyKind::after && state != TaskState::succeeded) {
    return unneeded ? Verdict::unneeded : Verdict::impossible;
  }
  if (kind == DependencyKind::after_failure) {
    if (may_yet_fail == 0) {
      return Verdict::possible;
    }
    if (state != TaskState::failed) {
      return --may_yet_fail == 0 ? Verdict::unneeded : Verdict::possible;
    }
    may_yet_fail = 0;
  }
  --unmet;
  return Verdict::possible;
}

}  // namespace jobq
