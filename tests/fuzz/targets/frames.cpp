#include <fcntl.h>

#include <string>
#include <utility>
#include <vector>

#include "queue/protocol/channel.hpp"
#include "tests/fuzz/memory_file.hpp"
#include "tests/fuzz/target.hpp"

namespace jobq::fuzz {
namespace {

protocol::Channel channel_between(const std::string& in, const std::string& out) {
  return {File::open(in, O_RDONLY), File::open(out, O_WRONLY)};
}

std::vector<std::pair<std::string, std::string>> frames_in(const MemoryFile& file) {
  protocol::Channel channel = channel_between(file.path(), "/dev/null");
  std::vector<std::pair<std::string, std::string>> frames;
  while (const auto frame =
             unless_refused<protocol::PipeError>([&] { return channel.receive(); })) {
    frames.emplace_back(frame->message, frame->payload);
  }
  return frames;
}

}  // namespace

void try_input(std::string_view input) {
  const auto frames = frames_in(MemoryFile(input));
  const MemoryFile copy("");
  protocol::Channel channel = channel_between("/dev/null", copy.path());
  for (const auto& [message, payload] : frames) {
    channel.send(message, payload);
  }
  check(frames_in(copy) == frames);
}

}  // namespace jobq::fuzz
