#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/socket_pair.hpp"
#include "base/subprocess.hpp"

namespace jobq::cli {

/// A child that does one job when this is destroyed or this process ends, even by SIGKILL.
class CleanUpProcess {
 public:
  /// `clean_up` runs in a fork, and gets all that was told. It may use the queue only if this
  /// process has not opened it yet.
  explicit CleanUpProcess(const std::function<void(const std::string& told)>& clean_up);
  CleanUpProcess(const CleanUpProcess&) = delete;
  CleanUpProcess& operator=(const CleanUpProcess&) = delete;
  ~CleanUpProcess() { run_now(); }

  void tell(std::string_view text) const;

  /// Returns when the job is done. From any thread.
  void run_now() const;

  /// The job is not needed after all.
  void dismiss() const;

 private:
  SocketPair sockets_;
  Subprocess child_;
};

}  // namespace jobq::cli
