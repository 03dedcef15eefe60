#pragma once

#include <atomic>
#include <functional>
#include <memory>

namespace jobq::cli {

/// Takes the first Ctrl-C, for the rest of the process; the second ends it as usual. Nothing
/// changes if SIGINT is ignored, as in a script's background job. Make it before any other thread.
class Interrupt {
 public:
  /// `respond` runs on a thread of its own. If it throws, that is reported and the process ends.
  explicit Interrupt(std::function<void()> respond);

  /// If there was a Ctrl-C, ends the process by it, so that a calling script stops too.
  void pass_on() const;

 private:
  std::shared_ptr<std::atomic<bool>> has_come_ = std::make_shared<std::atomic<bool>>(false);
};

}  // namespace jobq::cli
