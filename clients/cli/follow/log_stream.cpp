#include "clients/cli/follow/log_stream.hpp"

#include <algorithm>
#include <deque>
#include <format>
#include <utility>

#include "base/errors.hpp"
#include "base/terminal/console.hpp"
#include "base/units.hpp"
#include "clients/cli/follow/task_bell.hpp"
#include "clients/display/log_text.hpp"
#include "queue/storage/log_file.hpp"
#include "queue/store/read/history.hpp"
#include "queue/store/read/tasks.hpp"

namespace jobq::cli {
namespace {

// A log may be on a network file system, where nothing announces a write.
constexpr Millis poll_interval{100};

void print_chunk(const storage::LogReader::Chunk& chunk) {
  if (chunk.dropped > 0) {
    note("the log's size limit dropped " + format_size(chunk.dropped) + " here");
  }
  print(chunk.bytes);
}

void print_rest(storage::LogReader& log) {
  for (storage::LogReader::Chunk chunk = log.read(); !chunk.bytes.empty(); chunk = log.read()) {
    print_chunk(chunk);
  }
}

/// A progress bar draws its line over and over, which comes to megabytes.
std::string without_redrawing(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    const std::size_t length = std::min(bytes.find('\n'), bytes.size() - 1) + 1;
    const std::string_view line = bytes.substr(0, length);
    bytes.remove_prefix(length);
    if (line.find('\r') < line.find_last_not_of("\r\n") + 1) {
      text += display::plain_line(line) + (line.ends_with('\n') ? "\n" : "");
    } else {
      text += line;
    }
  }
  return text;
}

void print_last_lines(storage::LogReader& log, int lines) {
  const auto newlines_in = [](const storage::LogReader::Chunk& chunk) {
    return std::ranges::count(chunk.bytes, '\n');
  };
  std::deque<storage::LogReader::Chunk> kept;
  std::int64_t newlines = 0;
  for (storage::LogReader::Chunk chunk = log.read(); !chunk.bytes.empty(); chunk = log.read()) {
    newlines += newlines_in(kept.emplace_back(std::move(chunk)));
    while (newlines - newlines_in(kept.front()) > lines) {
      newlines -= newlines_in(kept.front());
      kept.pop_front();
    }
  }
  const bool is_unfinished = !kept.empty() && !kept.back().bytes.ends_with('\n');
  std::int64_t surplus = newlines + (is_unfinished ? 1 : 0) - lines;
  std::string bytes;
  for (const storage::LogReader::Chunk& chunk : kept) {
    std::size_t start = 0;
    while (surplus > 0 && start < chunk.bytes.size()) {
      start = std::min(chunk.bytes.find('\n', start), chunk.bytes.size() - 1) + 1;
      surplus -= chunk.bytes[start - 1] == '\n' ? 1 : 0;
    }
    if (start == 0 && chunk.dropped > 0) {
      // A bar that goes on after the gap overwrites what it drew before.
      const std::size_t whole =
          chunk.bytes.find('\r') < chunk.bytes.find('\n') ? bytes.rfind('\n') + 1 : bytes.size();
      print(without_redrawing(std::exchange(bytes, {}).substr(0, whole)));
      print_chunk({.dropped = chunk.dropped});
    }
    bytes.append(chunk.bytes, start);
  }
  print(without_redrawing(bytes));
}

/// A lost attempt may come back to life, so only a new one or the task's end is final.
bool has_log_ended(store::Store& store, const RunId& run, bool later_attempts) {
  const store::ViewRow task = store::read_task(store, run.task);
  return has_ended(task.state()) || task.integer("attempts") > run.attempt ||
         (!later_attempts && store::has_run_ended(store, run));
}

}  // namespace

void stream_log(store::Store& store, const LogRequest& request) {
  const storage::Storage storage = store.storage();
  if (!storage.is_present()) {
    throw UserError(display::describe_missing(storage));
  }
  RunId run = request.run;
  storage::LogReader log(storage.resolve(storage::Storage::log(run)));
  if (request.last_lines) {
    print_last_lines(log, *request.last_lines);
  }
  if (!request.follow) {
    print_rest(log);
    return;
  }
  TaskBell bell(store);
  while (true) {
    // Asked before each read: a worker writes the last byte before it records the end.
    const bool has_all = has_log_ended(store, run, request.later_attempts);
    print_rest(log);
    if (!has_all) {
      require_open_output();
      bell.wait(poll_interval);
    } else if (request.later_attempts &&
               store::read_task(store, run.task).integer("attempts") > run.attempt) {
      if (++run.attempt > 1) {
        note(std::format("task {}, attempt {}:", run.task, run.attempt));
      }
      log = storage::LogReader(storage.resolve(storage::Storage::log(run)));
    } else {
      return;
    }
  }
}

}  // namespace jobq::cli
