#include "queue/storage/storage_names.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <format>

#include "queue/storage/storage.hpp"

namespace jobq::storage {
namespace {

/// The first runs of digits in `text`; zero where there are too few.
template <std::size_t Count>
std::array<std::int64_t, Count> numbers_in(std::string_view text) {
  std::array<std::int64_t, Count> numbers{};
  for (std::int64_t& number : numbers) {
    text.remove_prefix(std::min(text.find_first_of("0123456789"), text.size()));
    const char* end = std::from_chars(text.data(), text.data() + text.size(), number).ptr;
    text.remove_prefix(static_cast<std::size_t>(end - text.data()));
  }
  return numbers;
}

}  // namespace

std::optional<TaskId> task_of_output(std::string_view path) {
  const auto [task] = numbers_in<1>(path);
  return Storage::output(task) == path ? std::optional(task) : std::nullopt;
}

std::optional<CheckpointName> read_checkpoint_name(std::string_view path) {
  const auto [task, attempt, rank, offset] = numbers_in<4>(path);
  const RunId run{
      .task = task, .attempt = static_cast<int>(attempt), .rank = static_cast<int>(rank)};
  return Storage::checkpoint(run, offset) == path ? std::optional(CheckpointName{run, offset})
                                                  : std::nullopt;
}

std::string joined_checkpoint(const RunId& run, int number) {
  return fs::path(Storage::checkpoint(run, 0))
      .replace_filename(std::format("{}.all-{}", run.attempt, number));
}

bool is_joined_checkpoint(std::string_view path) {
  const auto [task, attempt, number] = numbers_in<3>(path);
  const RunId run{.task = task, .attempt = static_cast<int>(attempt)};
  return joined_checkpoint(run, static_cast<int>(number)) == path;
}

std::string delivered_upload(const RunId& run, std::string_view snapshot) {
  return Storage::upload(std::format("{}.{}.{}-{}", run.task, run.attempt, run.rank,
                                     fs::path(snapshot).filename().string()));
}

bool is_upload_of(const RunId& run, std::string_view path) {
  const std::string prefix = delivered_upload(run, "");
  constexpr std::size_t digest_digits = 64;
  return path.starts_with(prefix) && path.size() == prefix.size() + digest_digits &&
         path.find_first_not_of("0123456789abcdef", prefix.size()) == std::string_view::npos;
}

}  // namespace jobq::storage
