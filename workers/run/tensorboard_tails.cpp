#include "workers/run/tensorboard_tails.hpp"

#include <fcntl.h>

#include <algorithm>
#include <format>
#include <system_error>

#include "base/json_value.hpp"
#include "base/text.hpp"
#include "workers/run/tensorboard_records.hpp"

namespace jobq::workers {
namespace {

constexpr std::size_t most_followed = 1000;
constexpr std::size_t most_records_at_once = 2000;

std::string line_of(const fs::path& file, std::int64_t start, const ScalarRecord& record) {
  std::string metrics;
  for (const auto& [tag, value] : record.scalars) {
    const std::optional<std::string_view> word = non_finite_name(value);
    metrics += std::format("{}{}:{}", metrics.empty() ? "" : ",", JsonValue::string(tag).dump(),
                           word ? std::string(*word) : std::format("{}", value));
  }
  return std::format(R"({{"tensorboard":{},"read_to":{},"step":{},"metrics":{{{}}}}})",
                     JsonValue::string(file).dump(), start + record.end, record.step, metrics) +
         "\n";
}

/// The task may have removed the file, or put anything in its place.
ScalarRecords records_at(const fs::path& file, std::int64_t offset) {
  try {
    return fs::is_regular_file(file)
               ? read_scalar_records(
                     File::open(file, O_RDONLY | O_NONBLOCK).read_at(offset, longest_record),
                     most_records_at_once)
               : ScalarRecords();
  } catch (const std::system_error&) {
    return {};
  }
}

}  // namespace

bool TensorBoardTails::note(const ScalarSource& source) {
  if (source.read_to) {
    follow({source.file});
    if (const auto file = read_to_.find(source.file); file != read_to_.end()) {
      file->second = std::max(file->second, source.read_to);
    }
  } else if (passed_on_.insert(source.file).second) {
    read_to_.erase(source.file);
  }
  return !source.read_to || !passed_on_.contains(source.file);
}

void TensorBoardTails::follow(const std::set<fs::path>& files) {
  for (const fs::path& file : files) {
    if (read_to_.size() < most_followed && !passed_on_.contains(file) && file.is_absolute() &&
        is_utf8(file.string())) {
      read_to_.try_emplace(file);
    }
  }
}

std::string TensorBoardTails::take_lines() {
  std::string lines;
  for (auto& [file, read_to] : read_to_) {
    const std::int64_t start = read_to.value_or(0);
    const ScalarRecords read = records_at(file, start);
    for (const ScalarRecord& record : read.records) {
      lines += line_of(file, start, record);
    }
    if (read.records.empty() && (read.end > 0 || !read_to)) {
      lines += line_of(file, start, {.end = read.end});
    }
    read_to = start + read.end;
    if (lines.size() > longest_record) {
      break;
    }
  }
  return lines;
}

}  // namespace jobq::workers
