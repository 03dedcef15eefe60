#include "jobs/workflow/step/remote/location.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <cctype>
#include <iostream>

#include "base/subprocess.hpp"
#include "base/text.hpp"
#include "jobs/workflow/step/current_task.hpp"
#include "jobs/workflow/step/step.hpp"
#include "jobs/workflow/step/values.hpp"

namespace jobq::step {

Location::Location(const JsonValue& holder, std::string_view key) {
  if (const JsonValue* found = holder.find(key)) {
    fields_ = *found;
  }
}

std::vector<JsonValue> Location::list(std::string_view key) const {
  return part(key).fields_.items;
}

std::string Location::text(std::string_view key) const {
  const JsonValue* field = fields_.find(key);
  return field && !field->is(JsonValue::Kind::null) ? field->text : "";
}

bool Location::flag(std::string_view key) const {
  const std::string word = lowercase(text(key));
  return word == "true" || word == "yes" || word == "on";
}

std::string Location::secret(std::string_view key) const {
  const Location selector = part(key);
  if (!selector) {
    return "";
  }
  std::string name = "JQ_SECRET_" + selector.text("name") + "_" + selector.text("key");
  std::ranges::transform(name, name.begin(), [](unsigned char letter) {
    return std::isalnum(letter) != 0 ? static_cast<char>(std::toupper(letter)) : '_';
  });
  std::string value = variable(name);
  if (value.empty()) {
    throw StepError("its " + std::string(key) + " is not set; export " + name +
                    ", and give 'jq submit' the option --env " + name);
  }
  return value;
}

ToolEnd run_tool(const std::vector<std::string>& command, const Environment& environment) {
  const File nothing = File::open("/dev/null", O_RDWR);
  const File errors(::memfd_create("errors", MFD_CLOEXEC));
  const Subprocess tool(
      command, {.descriptors = {nothing.descriptor(), nothing.descriptor(), errors.descriptor()},
                .environment = environment,
                .isolation = Subprocess::Isolation::own_session});
  const int code = tool.wait().status;
  return {.exit_code = code, .program = command.front(), .said = errors.read_at(0, 64 << 10)};
}

void ToolEnd::fail() const {
  std::cerr << said;
  // Git follows its cause with advice, and tar with a summary.
  const std::vector<std::string> lines = nonempty_parts(said, '\n');
  const auto cause = std::ranges::find_if(lines, [](const std::string& line) {
    return line.starts_with("fatal: ") || line.starts_with("tar: ");
  });
  const std::string last = lines.empty() ? "" : lines.back();
  throw StepError(program + " exited with " + std::to_string(exit_code) + ": " +
                  as_text((cause == lines.end() ? last : *cause).substr(0, 500)));
}

void require_tool(const std::vector<std::string>& command, const Environment& environment) {
  if (const ToolEnd end = run_tool(command, environment); end.exit_code != 0) {
    end.fail();
  }
}

}  // namespace jobq::step
