#pragma once

#include <optional>
#include <string_view>

#include "base/file.hpp"
#include "clients/top/session.hpp"

namespace jobq::top {

/// Throws UsageError unless stdin and stdout are a terminal that can be drawn on.
void require_terminal();

/// Takes over the terminal, and gives it back as it was: when it is destroyed, for the time of a
/// Ctrl-Z, and at any signal that ends the process. There may be one at a time.
///
/// FTXUI's ScreenInteractive would do some of this, but it wakes a hundred times a second, writes
/// the whole screen for each change, and leaves the terminal raw after SIGQUIT or SIGHUP.
class Terminal final : public Display {
 public:
  Terminal();
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal() override;

  std::optional<Input> await(Millis limit) override;
  void show(std::string_view bytes) override;

  /// Readable when `await` has news.
  [[nodiscard]] int descriptor() const { return news_.descriptor(); }

 private:
  File signals_;
  File news_;
};

}  // namespace jobq::top
