#include "clients/cli/remote/dialogue.hpp"

#include <format>

#include "base/errors.hpp"
#include "base/installation.hpp"
#include "queue/protocol/described_model.hpp"
#include "queue/protocol/packing.hpp"

// These names travel between releases: add to them, and rename none.

namespace jobq {
BOOST_DESCRIBE_STRUCT(Origin, (), (cwd, environment, git, is_foreign, umask))
}  // namespace jobq

namespace jobq::intake {
BOOST_DESCRIBE_STRUCT(UploadSource, (), (paths, partial_folders, outward_link, git))
}  // namespace jobq::intake

namespace jobq::cli::remote {

BOOST_DESCRIBE_STRUCT(Opening, (), (dialogue, version, folder, has_uploads))
BOOST_DESCRIBE_STRUCT(Ready, (), (shares_folder, storage))
BOOST_DESCRIBE_STRUCT(Upload, (), (folder, snapshot, tree, source, scope))
BOOST_DESCRIBE_STRUCT(Missing, (), (wants))
BOOST_DESCRIBE_STRUCT(Text, (), ())
BOOST_DESCRIBE_STRUCT(Widths, (), (out, err))
BOOST_DESCRIBE_STRUCT(Run, (),
                      (program, words, origin, display, widths, has_one_stream, sends_stdin))
BOOST_DESCRIBE_STRUCT(Stdin, (), ())
BOOST_DESCRIBE_STRUCT(CtrlC, (), ())
BOOST_DESCRIBE_STRUCT(ReaderGone, (), ())
BOOST_DESCRIBE_STRUCT(Output, (), (is_stderr))
BOOST_DESCRIBE_STRUCT(Exit, (), (status, signal))
BOOST_DESCRIBE_STRUCT(Typed, (), (width, height, needs_redraw))

Dialogue::Dialogue(File in, File out, Millis longest_silence)
    : channel_(std::move(in), std::move(out), longest_silence) {}

void Dialogue::say(const Message& message, std::string_view bytes) {
  channel_.send(protocol::packing::pack(message), bytes);
}

std::optional<Dialogue::Heard> Dialogue::hear_unless(int interruption) {
  std::optional<protocol::Frame> frame = channel_.receive_unless(interruption);
  if (!frame) {
    return std::nullopt;
  }
  try {
    return Heard{protocol::packing::unpack<Message>(frame->message), std::move(frame->payload)};
  } catch (const std::exception&) {
    throw protocol::PipeError("the connection carried a message that this jobq cannot read");
  }
}

Opening hear_opening(Dialogue& dialogue) {
  Opening opening = dialogue.expect<Opening>().first;
  if (opening.dialogue != dialogue_version) {
    throw UserError(std::format(
        "the queue's host has jobq {}, which cannot take commands from jobq {}; upgrade the older",
        jobq_version(), opening.version));
  }
  return opening;
}

}  // namespace jobq::cli::remote
