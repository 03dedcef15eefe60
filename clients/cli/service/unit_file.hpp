#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/environment.hpp"
#include "base/file.hpp"

namespace jobq::cli {

struct Unit {
  /// It runs `jq pool run`, and not a worker.
  bool is_for_pools = false;
  fs::path program;
  std::vector<std::string> arguments;
  Environment environment;
  /// What relative paths among the arguments start from; empty for systemd's default.
  fs::path folder;
  /// For a system unit, the account to run as; empty for a user unit.
  std::string account;
  /// Its queue or its machines are on other hosts.
  bool needs_network = false;
};

/// Every value reaches the program byte for byte. Throws UsageError for one that systemd cannot
/// take.
std::string unit_file_text(const Unit& unit);

/// Whether `unit_file_text` wrote it.
bool is_our_unit_file(std::string_view text);

}  // namespace jobq::cli
