#include "jobs/workflow/step/values.hpp"

#include <fcntl.h>

#include <algorithm>

#include <jobq/json.hpp>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "jobs/workflow/step/step.hpp"

namespace jobq::step {
namespace {

std::size_t size_as_json(const std::string& text) {
  return task::Json(text).text().size() - 2;
}

std::string without_last_newline(std::string text) {
  if (text.ends_with('\n')) {
    text.pop_back();
  }
  return text;
}

/// At most `limit` bytes, and no half of a letter.
std::string end_of(const std::string& text, std::size_t limit) {
  std::size_t start = text.size() - std::min(limit, text.size());
  while (start < text.size() && (static_cast<unsigned char>(text[start]) & 0xC0U) == 0x80U) {
    ++start;
  }
  return text.substr(start);
}

}  // namespace

std::string as_text(const std::string& bytes) {
  using nlohmann::json;
  std::string marked = bytes;
  std::ranges::replace(marked, '\0', '\xFF');
  return json::parse(json(marked).dump(-1, ' ', false, json::error_handler_t::replace))
      .get<std::string>();
}

std::string as_result(std::string output) {
  std::string result = end_of(as_text(without_last_newline(std::move(output))), most_value_bytes);
  // A control character takes six bytes in the task's result, which has a limit of its own.
  while (size_as_json(result) > 2 * most_value_bytes) {
    result = end_of(result, result.size() / 2);
  }
  return result;
}

std::optional<std::string> read_parameter(const fs::path& file, const std::string& name,
                                          std::size_t& room) {
  if (!fs::is_regular_file(file)) {
    return std::nullopt;
  }
  if (fs::file_size(file) <= room + 1) {
    std::string value = as_text(without_last_newline(read_file(file).value_or("")));
    if (const std::size_t size = size_as_json(value); size <= room) {
      room -= size;
      return value;
    }
  }
  throw StepError("with " + quote(name) +
                  ", the output parameters hold more than 256K; pass it as an artifact");
}

std::map<std::string, double> read_metrics(const fs::path& file) {
  if (fs::file_size(file) > most_value_bytes / 4) {
    throw std::runtime_error("it holds more than 64K");
  }
  // Not nlohmann's reader, which refuses the NaN that Python writes for a loss that diverged.
  std::map<std::string, double> metrics;
  for (const task::Json& metric :
       task::Json::from_text(as_text(read_file(file).value_or(""))).items()) {
    const task::Json value = metric["value"];
    const bool is_quoted = value.text().starts_with('"');
    metrics[as_text(metric["name"].as<std::string>())] =
        (is_quoted ? task::Json::from_text(value.as<std::string>()) : value).as<double>();
  }
  return metrics;
}

std::string describe_end(int exit_code, const fs::path& log) {
  constexpr std::int64_t most = 500;
  const File file = File::open_if_exists(log, O_RDONLY);
  std::string end = file ? file.read_at(std::max<std::int64_t>(file.size() - most, 0), most) : "";
  std::ranges::replace(end, '\r', '\n');
  const std::vector<std::string> lines = nonempty_parts(end, '\n');
  return "exit code " + std::to_string(exit_code) +
         (lines.empty() ? "" : ": " + as_text(lines.back()));
}

std::string describe(const fs::filesystem_error& error) {
  const std::string text = error.what();
  return text.starts_with("filesystem error: ") ? text.substr(text.find(':') + 2) : text;
}

}  // namespace jobq::step
