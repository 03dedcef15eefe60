#pragma once

#include <string_view>

#include "queue/store/tasks/control.hpp"

namespace jobq::cli {

struct Verb {
  /// As in "cannot retry task 3".
  std::string_view present;
  /// As in "retried 2 tasks".
  std::string_view past;
};

/// Tells the user on stderr what a changing command did, and returns its exit status: 1 if it left
/// a task untouched that was named by id.
int report_changes(const store::Changes& changes, const Selection& selection, const Verb& verb);

}  // namespace jobq::cli
