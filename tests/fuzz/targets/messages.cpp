#include <string>

#include "queue/protocol/conversation.hpp"
#include "tests/fuzz/target.hpp"

namespace jobq::fuzz {

void try_input(std::string_view input) {
  if (const auto message = unless_refused<PipeError>([&] { return unpack_message(input); })) {
    const std::string packed = pack_message(*message);
    check(pack_message(unpack_message(packed)) == packed);
  }
}

}  // namespace jobq::fuzz
