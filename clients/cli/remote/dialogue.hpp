#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/folder_identity.hpp"
#include "queue/intake/upload_listing.hpp"
#include "queue/model/task_spec.hpp"
#include "queue/protocol/channel.hpp"
#include "queue/protocol/tree.hpp"

// What `jq --queue ssh://…` and the jobq on the queue's host say to each other.

namespace jobq::cli::remote {

/// The word that has jobq answer. It is no command for people, so help does not list it.
inline constexpr std::string_view answer_word = "answer-remote-command";

/// Follows it for a command that is to run on a terminal there.
inline constexpr std::string_view terminal_word = "on-terminal";

/// Those that describe a terminal, and go along with it.
inline constexpr std::array terminal_variables{"TERM", "COLORTERM", "LANG"};

/// A caller may rest in a pager or after Ctrl-Z. SSH's own keepalives find a dead link.
inline constexpr Millis command_silence = std::chrono::hours(24);
/// A shell holds GPUs, and sshd may take hours to notice that a laptop has gone.
inline constexpr Millis terminal_silence = std::chrono::minutes(1);

/// Adding a field with a harmless default does not raise it.
inline constexpr int dialogue_version = 1;

/// The caller's first word, which is answered with Ready.
struct Opening {
  int dialogue = dialogue_version;
  std::string version;
  std::optional<FolderIdentity> folder;
  bool has_uploads = false;
};

struct Ready {
  bool shares_folder = false;
  /// If there are uploads, which must leave it out.
  std::string storage;
};

/// Is answered with Missing, and then the Pieces follow.
struct Upload {
  /// As it was written.
  std::string folder;
  std::string snapshot;
  protocol::Tree tree;
  intake::UploadSource source;
  intake::UploadScope scope = intake::UploadScope::unignored;
};

struct Missing {
  /// None if the queue has that snapshot.
  std::vector<protocol::Want> wants;
};

/// Comes with the next bytes of what `--from` names.
struct Text {};

/// The width of the caller's stdout and stderr; 0 for one that is no terminal. Sent on a change.
struct Widths {
  int out = 0;
  int err = 0;
};

/// Starts the command. Until then, a cut leaves the queue's tasks as they were.
struct Run {
  std::string program;
  std::vector<std::string> words;
  /// With an environment only if the folder is shared.
  Origin origin;
  /// The variables that shape the output.
  Environment display;
  Widths widths;
  /// Stdout and stderr lead to one place, so their order matters.
  bool has_one_stream = false;
  bool sends_stdin = false;
};

struct CtrlC {};

/// Whoever read the caller's stdout has gone.
struct ReaderGone {};

/// Comes with the bytes.
struct Output {
  bool is_stderr = false;
};

struct Exit {
  int status = 0;
  /// If the command ended by one.
  int signal = 0;
};

/// News of the terminal of `jq top` or `jq shell`. Comes with the bytes that were typed.
struct Typed {
  int width = 0;
  int height = 0;
  bool needs_redraw = false;
};

/// Comes with bytes of the caller's stdin, and with none at its end.
struct Stdin {};

using Message = std::variant<Opening, Ready, Upload, Missing, protocol::Piece, Text, Run, Widths,
                             CtrlC, ReaderGone, Output, Exit, Typed, Stdin>;

/// Calls throw PipeError.
class Dialogue {
 public:
  struct Heard {
    Message message;
    std::string bytes;
  };

  Dialogue(File in, File out, Millis longest_silence = command_silence);

  /// Makes every call fail, also those under way. From any thread.
  void hang_up() const { channel_.hang_up(); }

  /// From any thread.
  void say(const Message& message, std::string_view bytes = {});

  /// Nullopt if `interruption` becomes readable, or breaks, first.
  std::optional<Heard> hear_unless(int interruption);
  Heard hear() { return hear_unless(-1).value(); }

  /// The next message, which must be a `Kind`.
  template <typename Kind>
  std::pair<Kind, std::string> expect() {
    Heard heard = hear();
    if (auto* message = std::get_if<Kind>(&heard.message)) {
      return {std::move(*message), std::move(heard.bytes)};
    }
    throw protocol::PipeError("the connection carried a message out of turn");
  }

 private:
  protocol::Channel channel_;
};

/// Throws UserError if the caller's jobq speaks another dialogue.
Opening hear_opening(Dialogue& dialogue);

}  // namespace jobq::cli::remote
