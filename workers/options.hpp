#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/command_line/arguments.hpp"
#include "base/command_line/syntax.hpp"
#include "base/file.hpp"
#include "queue/model/resources.hpp"

namespace jobq::workers {

/// jq-worker's command line, with what it leaves out detected.
struct WorkerOptions {
  std::string queue;
  std::string name;
  std::string address;
  /// Without its GPUs.
  Capacity capacity;
  std::optional<std::vector<std::string>> devices;
  std::map<std::string, std::string> volumes;
  /// Empty: where the queue says.
  fs::path storage;
  /// Empty: in the user's state folder.
  fs::path folder;
  /// Empty unless a pool attaches to it there.
  fs::path listen;
  /// Unset: what suits its way to the queue.
  std::optional<Millis> lease;
  std::optional<std::int64_t> log_limit;
  std::string container_command;
  std::string copy_command;
  bool until_idle = false;
  std::optional<Millis> linger;
};

Syntax worker_syntax();

/// Throws UsageError.
WorkerOptions read_worker_options(const Arguments& arguments);

}  // namespace jobq::workers
