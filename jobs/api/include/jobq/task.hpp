// The C++ client of jobq's task protocol. Header-only; it needs only C++20 and POSIX.
//
//   const double lr = jobq::task::param("lr", 0.1);
//   jobq::task::report({{"loss", loss}}, step);
//   jobq::task::checkpoint("model.pt", step, {{"loss", loss}});
//   jobq::task::result({{"accuracy", accuracy}});
//
// Outside a task nothing is written, so a program runs either way. Any thread may call these
// functions. They throw std::runtime_error if a file cannot be written or a value has another type.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <concepts>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <optional>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "json.hpp"

namespace jobq::task {

using Metrics = std::vector<std::pair<std::string, double>>;
using Step = std::optional<std::int64_t>;

namespace detail {

inline std::optional<std::string> variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value == nullptr || *value == '\0' ? std::nullopt : std::optional<std::string>(value);
}

inline Json read_json(const std::filesystem::path& file) {
  std::ifstream in(file);
  if (!in) {
    throw std::system_error(errno, std::generic_category(), "cannot read " + file.string());
  }
  return Json::from_text(std::string(std::istreambuf_iterator<char>(in), {}));
}

/// One write, so that the lines of several threads or processes never mix.
inline void append_line(const std::string& file, const Json& value) {
  const std::string line = value.text() + '\n';
  const int fd = ::open(file.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
  const ssize_t written = fd < 0 ? -1 : ::write(fd, line.data(), line.size());
  const int error = written < 0 ? errno : ENOSPC;
  if (fd >= 0) {
    ::close(fd);
  }
  if (std::cmp_not_equal(written, line.size())) {
    throw std::system_error(error, std::generic_category(), "cannot write to " + file);
  }
}

inline void emit(Fields event, Step step = {}) {
  if (const auto file = variable("JQ_EVENTS")) {
    if (step) {
      event.emplace_back("step", *step);
    }
    // Under torchrun, all ranks write to one file. RANK alone may be anything, such as a LoRA's.
    if (const auto rank = variable("RANK");
        rank && variable("WORLD_SIZE") &&
        rank->find_first_not_of("0123456789") == std::string::npos) {
      event.emplace_back("rank", std::int64_t{std::strtoll(rank->c_str(), nullptr, 10)});
    }
    append_line(*file, Json::object(event));
  }
}

inline Json to_json(const Metrics& metrics) {
  return Json::object(Fields(metrics.begin(), metrics.end()));
}

inline std::filesystem::path make_staged_folder() {
  const auto staging = variable("JQ_STAGING");
  if (!staging) {
    throw std::runtime_error("cannot save a checkpoint: JQ_EVENTS is set but JQ_STAGING is not");
  }
  if (const std::filesystem::path output = variable("JQ_OUTPUT").value_or("");
      output.is_absolute() && !std::filesystem::exists(output.parent_path())) {
    throw std::runtime_error("cannot save a checkpoint: the queue's storage has gone");
  }
  std::filesystem::create_directories(*staging);
  // Not mkdtemp: its folders are private, and checkpoints on shared storage follow the umask.
  static std::atomic<unsigned> count = 0;
  std::filesystem::path folder;
  while (folder.empty() || !std::filesystem::create_directory(folder)) {
    folder = std::filesystem::absolute(*staging) /
             (std::to_string(::getpid()) + "-" + std::to_string(count++));
  }
  return folder;
}

/// Removing it makes room, so the worker is told if the lack of room was the cause.
inline void discard(const std::filesystem::path& folder, int error) {
  // A write may be refused while the last few blocks are still counted as free.
  constexpr std::uintmax_t least_free = 4U << 20U;
  std::error_code ignored;
  const bool was_full = error == ENOSPC || error == EDQUOT ||
                        std::filesystem::space(folder, ignored).available < least_free;
  std::filesystem::remove_all(folder, ignored);
  if (was_full) {
    emit({{"storage_fault", "the disk was full"}});
  }
}

template <typename Write>
void save(const Write& write, Step step, const Metrics& metrics, Fields event) {
  if (!variable("JQ_EVENTS")) {
    return;
  }
  const std::filesystem::path folder = make_staged_folder();
  try {
    write(folder);
    event.emplace_back("checkpoint", folder.string());
    if (!metrics.empty()) {
      event.emplace_back("metrics", to_json(metrics));
    }
    emit(std::move(event), step);
  } catch (const std::system_error& error) {
    discard(folder, error.code().value());
    throw;
  } catch (...) {
    discard(folder, 0);
    throw;
  }
}

inline bool holds(const std::filesystem::path& outer, const std::filesystem::path& inner) {
  const std::filesystem::path way = std::filesystem::relative(inner, outer);
  return !way.empty() && *way.begin() != "..";
}

/// Not std::filesystem::copy: it would copy a folder's mode too, and fail on a link that dangles.
inline void copy_following_links(const std::filesystem::path& source,
                                 const std::filesystem::path& target) {
  namespace fs = std::filesystem;
  if (fs::is_regular_file(source)) {
    fs::copy_file(source, target);
  } else if (fs::is_directory(source)) {
    if (fs::is_symlink(source) && holds(source, fs::absolute(source).parent_path())) {
      throw std::runtime_error("cannot save a checkpoint: the link " + source.string() +
                               " leads in a circle");
    }
    if (holds(source, target)) {
      throw std::runtime_error("cannot save " + source.string() +
                               " as a checkpoint: it holds the queue's storage; name a file, or a "
                               "folder with only the checkpoint in it");
    }
    fs::create_directory(target);
    for (const fs::directory_entry& entry : fs::directory_iterator(source)) {
      copy_following_links(entry.path(), target / entry.path().filename());
    }
  }
}

inline auto copier_of(const std::filesystem::path& source) {
  return [source](const std::filesystem::path& folder) {
    // Only within a folder may a link dangle.
    const bool is_folder = std::filesystem::is_directory(std::filesystem::canonical(source));
    copy_following_links(source, is_folder ? folder : folder / source.filename());
  };
}

inline std::atomic<bool> stopping = false;

}  // namespace detail

/// Whether this process runs inside a task.
inline bool active() {
  return detail::variable("JQ_EVENTS").has_value();
}

/// The task's id.
inline std::optional<std::int64_t> id() {
  const auto text = detail::variable("JQ_TASK");
  return text ? std::optional(Json::from_text(*text).as<std::int64_t>()) : std::nullopt;
}

/// Which rank of `--ranks`, or of torchrun, this process is, from 0.
inline int rank() {
  return Json::from_text(detail::variable("RANK").value_or("0")).as<int>();
}

/// How many ranks the task has; 1 without `--ranks`.
inline int world_size() {
  return Json::from_text(detail::variable("WORLD_SIZE").value_or("1")).as<int>();
}

/// The task's parameters; an empty object outside a task.
inline Json params() {
  return Json::from_text(detail::variable("JQ_PARAMS").value_or("{}"));
}

/// One parameter, or `fallback` if it was not given.
template <typename T>
T param(const std::string& name, T fallback) {
  const Json value = params()[name];
  try {
    return value.is_null() ? std::move(fallback) : value.as<T>();
  } catch (const std::runtime_error& error) {
    throw std::runtime_error("parameter '" + name + "': " + error.what());
  }
}

inline std::string param(const std::string& name, const char* fallback) {
  return param<std::string>(name, fallback);
}

/// The task's own folder, the same in every attempt; the current folder outside a task.
inline std::filesystem::path output_dir() {
  return detail::variable("JQ_OUTPUT").value_or(".");
}

/// The folder of the checkpoint to resume from, if there is one.
inline std::optional<std::filesystem::path> last_checkpoint() {
  return detail::variable("JQ_CHECKPOINT");
}

/// Whether last_checkpoint() is this task's own, and not inherited by `--from-checkpoint`.
inline bool resumed() {
  return detail::variable("JQ_RESUMED").has_value();
}

/// What checkpoint_values() saved in the checkpoint to resume from; null if there is nothing.
inline Json last_values() {
  const auto folder = last_checkpoint();
  return folder && std::filesystem::exists(*folder / "values.json")
             ? detail::read_json(*folder / "values.json")
             : Json();
}

/// The task's dependencies and children: objects with the members id, name, job, state, kind,
/// params, result, output and checkpoint, null where absent.
inline std::vector<Json> inputs() {
  const auto file = detail::variable("JQ_INPUTS");
  return file ? detail::read_json(*file).items() : std::vector<Json>();
}

inline void report(const Metrics& metrics, Step step = {}) {
  detail::emit({{"metrics", detail::to_json(metrics)}}, step);
}

/// How much of the work is done, from 0 to 1.
inline void progress(double fraction) {
  detail::emit({{"progress", fraction}});
}

/// Sets members of the task's result. Several calls merge.
inline void result(const Fields& values) {
  detail::emit({{"result", Json::object(values)}});
}

/// Puts a line of at most 4 KiB in the queue's `events` view.
inline void note(const std::string& text) {
  detail::emit({{"note", text}});
}

/// Says that this process's host has a server of the task on this port, for `jq show` to link to.
inline void port(const std::string& name, int number) {
  detail::emit({{"ports", Json::object({{name, number}})}});
}

/// Before exiting with an error: says that the host is to blame, as this rank's first GPU cannot be
/// used. That costs no retry, and a registered job is then kept off that device.
inline void gpu_fault(const std::string& cause) {
  detail::emit({{"gpu_fault", cause}});
}

/// Asks for children, each described like a line of `jq enqueue --from`. They are added if the
/// task then exits 0, and it runs again when they have all ended.
inline void spawn(const std::vector<Json>& children) {
  detail::emit({{"spawn", Json::array(children)}});
}

/// Saves as a checkpoint whatever `write` puts in the empty folder that it is given, with no copy.
/// If `write` throws, nothing is saved. Outside a task it is not called.
template <std::invocable<const std::filesystem::path&> Write>
void checkpoint_with(const Write& write, Step step = {}, const Metrics& metrics = {}) {
  detail::save(write, step, metrics, {});
}

/// Saves a copy of a file, or of a folder's contents, as a checkpoint. The original stays.
inline void checkpoint(const std::filesystem::path& source, Step step = {},
                       const Metrics& metrics = {}) {
  checkpoint_with(detail::copier_of(source), step, metrics);
}

/// As checkpoint_with(), for this rank's part of a checkpoint that all ranks save together. Each
/// must call it for the same steps, with file names of its own. It does not wait for the others.
template <std::invocable<const std::filesystem::path&> Write>
void checkpoint_part_with(const Write& write, Step step = {}, const Metrics& metrics = {}) {
  detail::save(write, step, metrics, {{"part", true}});
}

/// The same with a copy of a file, or of a folder's contents.
inline void checkpoint_part(const std::filesystem::path& source, Step step = {},
                            const Metrics& metrics = {}) {
  checkpoint_part_with(detail::copier_of(source), step, metrics);
}

/// Saves a few values as a checkpoint, for last_values() to return in the next attempt.
inline void checkpoint_values(const Fields& values, Step step = {}, const Metrics& metrics = {}) {
  const auto write = [&](const std::filesystem::path& folder) {
    detail::append_line(folder / "values.json", Json::object(values));
  };
  checkpoint_with(write, step, metrics);
}

/// From now on SIGTERM sets stop_requested() and no longer ends the process.
inline void catch_stop() {
  struct sigaction action = {};
  action.sa_flags = SA_RESTART;
  action.sa_handler = [](int) { detail::stopping = true; };
  ::sigaction(SIGTERM, &action, nullptr);
}

/// Whether to save a checkpoint now and exit with stop_exit_code(), without a result.
inline bool stop_requested() {
  return detail::stopping;
}

/// 143 after a request to stop, as for a process that SIGTERM ended; else 0. If the signal did not
/// come from the worker, it would take 0 for success.
inline int stop_exit_code() {
  return stop_requested() ? 128 + SIGTERM : 0;
}

}  // namespace jobq::task
