#include "workers/run/collector.hpp"

#include <fcntl.h>

#include <algorithm>
#include <bit>
#include <system_error>
#include <utility>

#include <spdlog/spdlog.h>

#include "base/disk_space.hpp"
#include "base/errors.hpp"
#include "base/json_value.hpp"
#include "base/text.hpp"
#include "queue/intake/limits.hpp"
#include "queue/intake/spawn.hpp"
#include "queue/intake/spec_checks.hpp"
#include "queue/model/dependency_count.hpp"
#include "queue/storage/disk_trouble.hpp"
#include "workers/data/run_data.hpp"
#include "workers/host/work_folder.hpp"
#include "workers/run/preparation.hpp"
#include "workers/run/staged_checkpoint.hpp"
#include "workers/run/step_support.hpp"
#include "workers/run/supervision_event.hpp"

namespace jobq::workers {
namespace {

constexpr std::size_t batch_bytes = 256 << 10;
/// A loop that prints one bad line a step must not fill the queue.
constexpr int most_problems_told = 10;
constexpr std::int64_t most_events_in_a_line = 8;

bool is_full(const fs::path& folder) {
  try {
    return disk_space(folder).is_full();
  } catch (const std::system_error&) {
    return false;
  }
}

void note_faults(const EventLine& line, Testimony& testimony) {
  if (!line.fault.empty()) {
    testimony.fault = line.fault;
  }
  if (!line.gpu_fault.empty()) {
    testimony.gpu_fault = line.gpu_fault;
  }
  if (!line.storage_fault.empty()) {
    testimony.storage_fault = first_line(line.storage_fault);
  }
  if (!line.requeue.empty()) {
    testimony.requeue = first_line(line.requeue);
  }
}

void take_supervision(const std::vector<JsonValue>& members, const Needs& needs,
                      Testimony& testimony) {
  for (const JsonValue& member : members) {
    try {
      if (needs.ranks > 0) {
        throw UsageError(quote(member.key) + " is for a task without --ranks");
      }
      read_supervision(member, testimony.supervision);
    } catch (const UsageError& error) {
      testimony.fault = std::string("cannot steer its children: ") + error.what();
    }
  }
}

}  // namespace

Collector::Collector(protocol::Start start, const Workplace& workplace)
    : start_(std::move(start)),
      workplace_(workplace),
      file_(workplace.spool.events(start_.id)),
      tensorboard_(workplace.storage.resolve(storage::Storage::output(start_.id.task)), start_.id,
                   start_.claimed_at),
      search_(workplace.storage.resolve(storage::Storage::output(start_.id.task))) {}

bool Collector::has_news() const {
  std::error_code missing;
  const auto size = static_cast<std::int64_t>(fs::file_size(file_, missing));
  return !missing && size != read_to_ && !overwritten_;
}

std::string Collector::read_more() {
  if (!has_news()) {
    return "";
  }
  const File file = File::open(file_, O_RDONLY);
  if (file.size() < read_to_) {
    overwritten_ = true;
    testimony_.fault = "it overwrote $JQ_EVENTS, and events were lost; append to it, with >>";
  }
  return file.read_at(read_to_, batch_bytes);
}

Collector::Batch Collector::collect(const std::optional<Exit>& exit) {
  Batch batch;
  const std::string bytes = read_more();
  for (std::string_view rest = bytes; !rest.empty();) {
    const std::size_t length = std::min(rest.find('\n'), rest.size() - 1) + 1;
    if (partial_line_.size() <= longest_event_line) {
      partial_line_ += rest.substr(0, length);
    }
    read_to_ += static_cast<std::int64_t>(length);
    if (rest[length - 1] == '\n') {
      read_line(std::exchange(partial_line_, {}), read_to_, batch.events);
    }
    rest.remove_prefix(length);
  }
  batch.has_more = bytes.size() == batch_bytes;
  if (exit ? !batch.has_more && !is_quick(*exit) && !std::exchange(has_had_last_look_, true)
           : pid_to_look_at_.has_value()) {
    look(exit.has_value());
  }
  // Only after the lines that say how far the files were read, and not into the middle of a line.
  if (is_importing_ && !batch.has_more && !overwritten_ && (exit || partial_line_.empty())) {
    is_importing_ = import_scalars();
    batch.has_more = exit && is_importing_;
  }
  if (exit && !batch.has_more) {
    if (!partial_line_.empty()) {
      read_line(std::exchange(partial_line_, {}), read_to_, batch.events);
    }
    batch.end = conclude(*exit);
  }
  return batch;
}

void Collector::look(bool has_ended) {
  is_importing_ = true;
  const std::optional<int> pid = std::exchange(pid_to_look_at_, std::nullopt);
  if (pid && !has_ended) {
    tails_.follow(search_.among_open_files(*pid));
  }
  // This is the costly way, and a Python that passes on its scalars has no need of it.
  ++looks_;
  const bool is_due = std::has_single_bit(looks_) || looks_ % 16 == 0;
  if ((is_due || has_ended) && !tails_.is_any_passed_on()) {
    tails_.follow(search_.in_folders());
  }
  if (start_.id.rank == 0) {
    bars_.read_log(workplace_.storage.resolve(storage::Storage::log(start_.id)));
  }
}

bool Collector::import_scalars() {
  const std::string lines = tails_.take_lines();
  try {
    if (!lines.empty()) {
      File::open(file_, O_WRONLY | O_APPEND | O_CREAT)
          .write((partial_line_.empty() ? "" : "\n") + lines);
    }
    return !lines.empty();
  } catch (const std::system_error& error) {
    spdlog::warn("task {}: some of its scalars are lost: {}", start_.id.task, error.what());
    return false;
  }
}

void Collector::read_line(std::string_view text, std::int64_t end,
                          std::vector<protocol::TaskEvent>& events) {
  EventLine line = parse_event_line(text);
  if (line.spawn) {
    take_spawn(*line.spawn);
  }
  take_supervision(line.supervision, start_.needs, testimony_);
  note_faults(line, testimony_);
  const std::size_t first = events.size();
  if (line.checkpoint && line.is_part && start_.needs.ranks > 0) {
    // Counted even if it cannot be kept, so that the ranks' later parts still belong together.
    line.checkpoint->part = ++parts_;
    events.push_back(
        {.what = protocol::PartEvent{.number = parts_, .step = line.checkpoint->step}});
  }
  if (line.checkpoint) {
    take_checkpoint(line, end);
  }
  if (line.source && !tails_.note(*line.source)) {
    line.metrics.reset();
  }
  const int rank = line.rank > 0 ? line.rank : start_.id.rank;
  merger_.merge(line, rank);

  if (line.metrics) {
    // TensorBoard has its own scalars already.
    if (!line.source && rank == start_.id.rank) {
      plot(*line.metrics, false, line.problems);
    }
    events.push_back({.what = std::move(*line.metrics)});
  }
  if (line.checkpoint) {
    if (rank == start_.id.rank) {
      plot({.step = line.checkpoint->step, .metrics = line.checkpoint->metrics}, true,
           line.problems);
    }
    events.push_back({.what = std::move(*line.checkpoint)});
  }
  if (line.progress) {
    events.push_back({.what = *line.progress});
  }
  if (line.note) {
    events.push_back({.what = std::move(*line.note)});
  }
  if (line.ports) {
    events.push_back({.what = std::move(*line.ports)});
  }
  if (line.result) {
    leave_out_overruled(*line.result, rank);
  }
  if (line.result && has_room_for(*line.result)) {
    testimony_.last_result_at = end;
    events.push_back({.what = std::move(*line.result)});
  }
  if (!line.problems.empty() && ++problems_told_ <= most_problems_told) {
    const char* last = problems_told_ == most_problems_told ? " (later ones are not listed)" : "";
    events.push_back({.what = protocol::ProblemEvent{line.problems.front() + last}});
  }
  // Each needs an offset of its own, and a line has more bytes than events.
  for (std::size_t index = events.size(); index > first; --index) {
    events[index - 1].offset = end--;
    events[index - 1].rank = line.rank;
  }
}

void Collector::take_checkpoint(EventLine& line, std::int64_t end) {
  const fs::path cwd = workplace_.cwd_of(start_);
  const fs::path staged =
      cwd / std::exchange(line.checkpoint->path, storage::Storage::checkpoint(start_.id, end));
  testimony_.bad_last_checkpoint.clear();
  testimony_.storage_fault.clear();
  // Its event has an offset a little before the end of its line.
  if (end - most_events_in_a_line < start_.checkpoints_recorded) {
    return;  // Retention may have removed it since, and the staged name may be in use again.
  }
  const fs::path kept = workplace_.storage.resolve(line.checkpoint->path);
  if (workplace_.mirror != nullptr && was_checkpoint_skipped(kept)) {
    line.checkpoint->path.clear();
    return;
  }
  if (workplace_.spool.is_from_earlier_boot() && !fs::exists(kept)) {
    // It was never synced, and resuming from a torn checkpoint is worse than from an older one.
    testimony_.lost_last_checkpoint = true;
    line.checkpoint.reset();
    return;
  }
  try {
    take_over_checkpoint(
        staged, workplace_.storage, start_.id, line.checkpoint->path,
        {cwd, file_, workplace_.queue, workplace_.queue + "-wal", workplace_.queue + "-shm"});
  } catch (const std::runtime_error& error) {
    note_if_storage_fault(error);
    testimony_.bad_last_checkpoint = std::string("cannot keep a checkpoint: ") + error.what();
    line.problems.insert(line.problems.begin(), testimony_.bad_last_checkpoint);
    line.metrics = {.step = line.checkpoint->step, .metrics = line.checkpoint->metrics};
    line.checkpoint.reset();
  }
}

void Collector::leave_out_overruled(protocol::ResultEvent& result, int rank) {
  JsonValue members = parse_json(result.json);
  std::erase_if(members.items, [&](const JsonValue& member) {
    int& lowest = result_ranks_.try_emplace(member.key, rank).first->second;
    lowest = std::min(lowest, rank);
    return lowest < rank;
  });
  result.json = members.dump();
}

bool Collector::has_room_for(const protocol::ResultEvent& result) {
  for (const JsonValue& member : parse_json(result.json).items) {
    const std::size_t size = member.key.size() + member.dump().size();
    result_bytes_ += size - std::exchange(result_members_[member.key], size);
    if (result_bytes_ > longest_result) {
      testimony_.fault =
          "its result was refused: its parts together pass 1 MiB; put more in $JQ_OUTPUT";
      return false;
    }
  }
  return true;
}

void Collector::take_spawn(const std::string& json) {
  try {
    std::vector<TaskSpec> children = intake::read_spawn(
        json, {.cwd = workplace_.cwd_of(start_), .environment = inherited_environment(start_)},
        workplace_.storage);
    name_sources(children, start_, workplace_);
    if (!testimony_.children) {
      testimony_.children.emplace();
    }
    if (testimony_.children->size() + children.size() > intake::limits::spawn.tasks) {
      throw UsageError("more than " + std::to_string(intake::limits::spawn.tasks) +
                       " children in one attempt; spawn the rest in the next");
    }
    for (const TaskSpec& child : children) {
      bytes_of_children_ += intake::check_size(child);
    }
    if (bytes_of_children_ > intake::limits::spawn.bytes) {
      throw UsageError(
          "the children take more than 256M in one attempt; spawn the rest in the next");
    }
    std::ranges::move(children, std::back_inserter(*testimony_.children));
  } catch (const std::runtime_error& error) {
    note_if_storage_fault(error);
    testimony_.fault = std::string("cannot spawn: ") + error.what();
  }
}

void Collector::check_dependencies_of_children() {
  try {
    DependencyCount count;
    for (std::size_t entry = 0; const TaskSpec& child : *testimony_.children) {
      count.add(child, ++entry);
    }
    count.check([](const std::string&) { return 0; });
  } catch (const UsageError& error) {
    testimony_.fault = std::string("cannot spawn: ") + error.what();
  }
}

void Collector::plot(protocol::MetricsEvent measured, bool is_checkpoints,
                     std::vector<std::string>& problems) {
  if (measured.step) {
    // As in the queue, a checkpoint's metrics add only the points that were not reported already.
    std::erase_if(measured.metrics, [&](const auto& metric) {
      const auto [last, is_first] = last_steps_.try_emplace(metric.first, *measured.step);
      return std::exchange(last->second, *measured.step) == *measured.step && !is_first &&
             is_checkpoints;
    });
  }
  try {
    if (!measured.metrics.empty()) {
      if (!tensorboard_.is_open()) {
        workplace_.storage.require_present();
      }
      tensorboard_.add(measured, system_clock().now());
    }
  } catch (const std::system_error& error) {
    problems.push_back(std::string("no TensorBoard point: ") + error.what());
  }
}

void Collector::note_if_storage_fault(const std::exception& error) {
  if (const auto* refusal = dynamic_cast<const std::system_error*>(&error);
      refusal != nullptr && storage::is_storage_fault(refusal->code())) {
    testimony_.storage_fault = "the storage could not be written";
  }
}

std::string Collector::find_storage_fault(const Exit& exit) const {
  if (exit.was_disk_low || is_full(workplace_.storage.folder()) || is_full(file_.parent_path())) {
    return "the disk was full";
  }
  const std::string trouble = storage::write_trouble(workplace_.storage);
  return trouble.empty() ? testimony_.storage_fault : trouble;
}

bool Collector::keep_work() {
  const WorkFolder work{
      .upload = workplace_.storage.resolve(start_.upload),
      .copy = workplace_.cwd_of(start_),
      .output = workplace_.storage.resolve(storage::Storage::output(start_.id.task)),
      .attempt = start_.id.attempt};
  try {
    workplace_.storage.require_present();
    return work.keep_changes();
  } catch (const std::system_error& error) {
    note_if_storage_fault(error);
    testimony_.fault =
        "cannot keep what it wrote in " + quote(work.copy.string()) + ": " + error.what();
    return false;
  }
}

protocol::RunEnd Collector::conclude(const Exit& exit) {
  clean_up_after(start_.id, workplace_.spool);
  const bool is_work_kept = !start_.upload.empty() && keep_work();
  if (!fs::exists(file_.parent_path())) {
    return {.outcome = Outcome::lost, .error = "its worker's folder was removed while it ran"};
  }
  if (testimony_.children) {
    check_dependencies_of_children();
  }
  // Asked first: removing a half-written checkpoint frees the room whose lack was the trouble.
  if (exit.code != 0 || !testimony_.bad_last_checkpoint.empty() || !testimony_.fault.empty()) {
    testimony_.storage_fault = find_storage_fault(exit);
  }
  if (!exit.is_plain) {
    remove_tree(workplace_.storage.resolve(storage::Storage::staging(start_.id)));
  }
  protocol::RunEnd end = judge(start_, exit, std::move(testimony_));
  end.is_work_kept = is_work_kept;
  return end;
}

}  // namespace jobq::workers
