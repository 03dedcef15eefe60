#include <string>

#include "base/text.hpp"
#include "tests/fuzz/target.hpp"
#include "workers/run/event_line.hpp"

namespace jobq::fuzz {

void try_input(std::string_view input) {
  const workers::EventLine line = workers::parse_event_line(input);
  for (const std::string& problem : line.problems) {
    check(is_message(problem) && is_utf8(problem));
  }
  check(!line.progress || (line.progress->fraction >= 0 && line.progress->fraction <= 1));
  check(!line.note || is_utf8(line.note->text));
  check(line.fault.empty() || (is_message(line.fault) && is_utf8(line.fault)));
  if (line.checkpoint) {
    // The system would end the path at a zero byte, and so open another than was checked.
    check(!line.checkpoint->path.empty() && line.checkpoint->path.find('\0') == std::string::npos);
  }
  if (line.result) {
    const workers::EventLine again =
        workers::parse_event_line(R"({"result":)" + line.result->json + "}");
    check(again.result && again.result->json == line.result->json);
  }
  for (const auto& [name, port] : line.ports.value_or(protocol::PortsEvent()).ports) {
    check(is_message(name) && port >= 1 && port <= 65535);
  }
}

}  // namespace jobq::fuzz
