#include "clients/top/remote.hpp"

#include <sys/timerfd.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <ctime>
#include <format>
#include <utility>

#include "base/installation.hpp"
#include "clients/cli/remote/connection.hpp"
#include "clients/cli/remote/display.hpp"
#include "clients/display/port_links.hpp"
#include "clients/top/terminal.hpp"

namespace jobq::top {
namespace {

using cli::remote::Dialogue;

class FarTerminal final : public Display {
 public:
  explicit FarTerminal(Dialogue& dialogue) : dialogue_(dialogue) {}

  std::optional<Input> await(Millis limit) override {
    if (!size_) {
      dialogue_.say(cli::remote::Ready{});
    }
    // A timer of 0 would never ring. Being interrupted goes before hearing, so leave time to hear.
    const auto wait = std::chrono::nanoseconds(std::max(limit, Millis(1))).count();
    const itimerspec time{
        .it_value = {.tv_sec = wait / 1'000'000'000, .tv_nsec = wait % 1'000'000'000}};
    ::timerfd_settime(timer_.descriptor(), 0, &time, nullptr);
    std::optional<Dialogue::Heard> heard = dialogue_.hear_unless(size_ ? timer_.descriptor() : -1);
    if (!heard) {
      return Input{.size = *size_};
    }
    const auto& typed = std::get<cli::remote::Typed>(heard->message);
    size_ = {.width = typed.width, .height = typed.height};
    return Input{
        .typed = std::move(heard->bytes), .size = *size_, .needs_redraw = typed.needs_redraw};
  }

  void show(std::string_view bytes) override {
    for (std::size_t at = 0; at < bytes.size(); at += protocol::Channel::largest_payload) {
      dialogue_.say(cli::remote::Output{}, bytes.substr(at, protocol::Channel::largest_payload));
    }
  }

 private:
  Dialogue& dialogue_;
  File timer_{::timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)};
  /// Unset until the caller has taken its terminal.
  std::optional<Size> size_;
};

void lend_terminal(Dialogue& dialogue) {
  Terminal terminal;
  while (const std::optional<Input> input = terminal.await(Millis(0))) {
    try {
      dialogue.say(cli::remote::Typed{.width = input->size.width,
                                      .height = input->size.height,
                                      .needs_redraw = input->needs_redraw},
                   input->typed);
    } catch (const protocol::PipeError&) {  // NOLINT(bugprone-empty-catch): it may have quit;
                                            // reading tells.
    }
    while (const std::optional<Dialogue::Heard> heard =
               dialogue.hear_unless(terminal.descriptor())) {
      if (std::holds_alternative<cli::remote::Exit>(heard->message)) {
        return;
      }
      terminal.show(heard->bytes);
    }
  }
}

}  // namespace

int call(const protocol::QueueAddress& address, std::span<const std::string> words) {
  const cli::remote::Connection connection(address, {"top"});
  Dialogue& dialogue = *connection.dialogue();
  const char* trouble = "cannot use";
  try {
    cli::remote::Run run{.words = {words.begin(), words.end()}};
    cli::remote::describe_display(run, current_environment());
    run.display[display::logins_variable] =
        display::logins_through(address.target, current_environment());
    dialogue.say(cli::remote::Opening{.version = std::string(jobq_version())});
    dialogue.say(run);
    dialogue.expect<cli::remote::Ready>();
    trouble = "cut off from";
    lend_terminal(dialogue);
    return 0;
  } catch (const protocol::PipeError& error) {
    const auto [status, complaint] = connection.failure();
    report_error(std::format("{} {}: {}", trouble, address.text,
                             complaint.empty() ? error.what() : complaint));
    return status;
  }
}

void answer(
    const std::function<void(std::span<const std::string> words, Display&, bool has_colour)>& run) {
  std::signal(SIGPIPE, SIG_IGN);
  Dialogue dialogue(protocol::duplicate(STDIN_FILENO), protocol::duplicate(STDOUT_FILENO));
  cli::remote::hear_opening(dialogue);
  const cli::remote::Run asked = dialogue.expect<cli::remote::Run>().first;
  for (const char* name : {"TZ", display::logins_variable}) {
    ::setenv(name, value_of(asked.display, name).c_str(), 1);
  }
  ::tzset();
  FarTerminal terminal(dialogue);
  run(asked.words, terminal, value_of(asked.display, "NO_COLOR").empty());
  dialogue.say(cli::remote::Exit{});
}

}  // namespace jobq::top
