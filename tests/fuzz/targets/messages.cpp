#include <string>

#include "queue/protocol/conversation.hpp"
#include "tests/fuzz/target.hpp"

namespace jobq::fuzz {

void try_input(std::string_view input) {
  if (const auto message =
          unless_refused<protocol::PipeError>([&] { return protocol::unpack_message(input); })) {
    const std::string packed = protocol::pack_message(*message);
    check(protocol::pack_message(protocol::unpack_message(packed)) == packed);
  }
}

}  // namespace jobq::fuzz
