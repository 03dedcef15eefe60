#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/environment.hpp"
#include "base/file.hpp"

namespace jobq::workers {

using Words = std::vector<std::string>;

/// Whether the user's uv was a wrapper, such as pyenv's, which has run the first `uv` on PATH.
bool is_called_back(const Environment& environment);

/// The user's own uv if PATH has one, and else the one that came with jobq.
class RealUv {
 public:
  /// Waits for one that a pool is still sending. Throws UserError if there is none.
  explicit RealUv(Environment environment);

  /// What it prints, trimmed, or nullopt if it fails. Its complaints are dropped.
  [[nodiscard]] std::optional<std::string> ask(const Words& words) const;

  /// All that it prints goes to stderr. If it fails, this process ends with its status.
  void run(const Words& words) const;

  /// Replaces this process. The locks on `held` last as long as uv does.
  [[noreturn]] void become(const Words& words, const std::vector<const File*>& held) const;

  Environment variables;

 private:
  [[nodiscard]] Words command(const Words& words) const;
  [[nodiscard]] int status_of(const Words& words, int output, int errors) const;

  fs::path program_;
};

}  // namespace jobq::workers
