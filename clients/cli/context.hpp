#pragma once

#include <memory>
#include <string>
#include <utility>

#include "base/environment.hpp"
#include "queue/storage/queue_paths.hpp"

namespace jobq::store {
class Store;
}  // namespace jobq::store

namespace jobq::cli {

struct Caller;

/// What a subcommand runs in.
class Context {
 public:
  /// `queue` is the value of `--queue`, or empty. `caller` must outlive it.
  Context(std::string queue, Environment environment, const Caller* caller = nullptr)
      : queue_(std::move(queue)), environment_(std::move(environment)), caller_(caller) {}

  /// Null unless the command was given on another host.
  [[nodiscard]] const Caller* caller() const { return caller_; }

  [[nodiscard]] const Environment& environment() const { return environment_; }

  /// Touches nothing.
  [[nodiscard]] storage::QueuePaths paths() const {
    return storage::QueuePaths::choose(queue_, environment_);
  }

  /// Opens the queue, or makes it, at the first call: check the arguments before. It waits for the
  /// write lock for as long as it takes, and tells the user when that is long.
  store::Store& store();

 private:
  std::string queue_;
  Environment environment_;
  const Caller* caller_;
  std::shared_ptr<store::Store> store_;
};

}  // namespace jobq::cli
