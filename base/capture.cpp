#include "base/capture.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <format>

#include "base/errors.hpp"
#include "base/memory_file.hpp"
#include "base/subprocess.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace jobq {
namespace {

std::string content_of(const File& file) {
  constexpr std::int64_t most = 64 << 20;
  return file.read_at(0, static_cast<std::size_t>(std::min(file.size(), most)));
}

}  // namespace

Captured capture(const std::vector<std::string>& command, Millis limit, std::string_view input) {
  const File source = memory_file();
  source.write(input);
  ::lseek(source.descriptor(), 0, SEEK_SET);
  const File output = memory_file();
  const File errors = memory_file();

  std::optional<Subprocess::End> end;
  try {
    const Subprocess child(
        command, {.descriptors = {source.descriptor(), output.descriptor(), errors.descriptor()}});
    end = child.wait(limit);
    if (!end) {
      child.signal(SIGKILL);
      return {.complaint =
                  std::format("{} gave no answer in {}", command[0], format_duration(limit))};
    }
  } catch (const UserError& error) {
    return {.complaint = error.what()};
  }
  const std::string complaint(trim(content_of(errors)));
  return {.succeeded = end->status == 0,
          .output = content_of(output),
          .complaint = complaint.empty() ? command[0] + " failed without a message" : complaint};
}

}  // namespace jobq
