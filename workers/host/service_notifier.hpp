#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/clock.hpp"
#include "base/environment.hpp"

namespace jobq::workers {

/// Tells systemd how the worker is doing. Outside a `Type=notify` unit it does nothing. No call
/// blocks or throws.
class ServiceNotifier {
 public:
  explicit ServiceNotifier(const Environment& environment);

  void ready() const;
  void status(std::string_view line) const;
  /// Asks to be left alive for `longest` more.
  void stopping(Millis longest) const;

  /// How often to call `alive`; nullopt without a watchdog.
  [[nodiscard]] std::optional<Millis> watchdog_interval() const { return watchdog_interval_; }
  void alive() const;

 private:
  void send(std::string_view message) const;

  std::string socket_;
  std::optional<Millis> watchdog_interval_;
};

}  // namespace jobq::workers
