#pragma once

#include <string>
#include <vector>

#include "base/environment.hpp"
#include "base/file.hpp"

namespace jobq::cli {

/// A unit under the system's or the user's systemd. Failures throw UserError.
class Service {
 public:
  Service(const std::string& name, bool is_system, const Environment& environment);

  [[nodiscard]] const std::string& unit() const { return unit_; }
  [[nodiscard]] const fs::path& file() const { return file_; }
  /// The command that shows its log.
  [[nodiscard]] std::string log_command() const;
  [[nodiscard]] bool is_active() const;

  /// Returns once its program is ready. One that already runs is restarted only if `text` is new.
  void install(const std::string& text) const;

  /// Returns once its program has stopped; false if there was no such unit.
  [[nodiscard]] bool uninstall() const;

 private:
  [[nodiscard]] std::optional<std::string> installed_text() const;
  [[nodiscard]] std::vector<std::string> systemctl_line(std::vector<std::string> words) const;
  void systemctl(const std::vector<std::string>& words, const std::string& next_step) const;
  void require_manager() const;

  std::string unit_;
  bool is_system_;
  fs::path file_;
};

}  // namespace jobq::cli
