#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "base/process_identity.hpp"
#include "queue/model/input.hpp"
#include "queue/model/probe.hpp"
#include "queue/model/supervision.hpp"
#include "queue/model/task_spec.hpp"

// All that a worker and the queue say to each other. Paths are relative to storage.

namespace jobq::protocol {

struct Hello {
  std::string name;
  std::string host;
  std::string address;
  ProcessIdentity process;
  Capacity capacity;
  /// How long this worker may be silent before its tasks are given to others.
  Millis lease = std::chrono::seconds(60);
  /// Names the folder of its spool, so that only its neighbours there clear up after it. Empty for
  /// the queue's own.
  std::string home;
  /// Whether it sees the queue's storage. If not, files travel through its pipe.
  bool shares_storage = true;
};

struct MetricsEvent {
  std::optional<std::int64_t> step;
  Metrics metrics;
  /// These two keep a point single that is both reported and written for TensorBoard. The first
  /// leaves out what the attempt has at this step already, and the second takes its place.
  bool only_if_new = false;
  std::set<std::string> replaces;
};

struct ProgressEvent {
  double fraction = 0;
};

/// The folder is complete and synced.
struct CheckpointEvent {
  std::string path;
  std::optional<std::int64_t> step;
  Metrics metrics;
  /// If not zero, it is only this rank's part of a checkpoint: see PartEvent::number.
  int part = 0;
  /// Stands in for `--keep`, if the task has none.
  std::optional<int> keep;
};

/// A rank has saved a part. Its CheckpointEvent follows, once the files have reached the queue.
struct PartEvent {
  /// Counts the rank's parts from 1. Those of equal numbers make one checkpoint.
  int number = 0;
  std::optional<std::int64_t> step;
};

/// A JSON object, whose keys are laid over those reported before.
struct ResultEvent {
  std::string json;
};

/// The task's own line for the `events` view.
struct NoteEvent {
  std::string text;
};

/// A line that could not be acted on.
struct ProblemEvent {
  std::string message;
};

/// Where the run's servers listen, by name. They are laid over those reported before.
struct PortsEvent {
  std::map<std::string, int> ports;
};

struct TaskEvent {
  /// Where the line ends in the run's event file, so that the queue can tell a repeat. Checkpoints
  /// come in order, and so do the other events, which may overtake a checkpoint that is on its way.
  std::int64_t offset = 0;
  std::variant<MetricsEvent, ProgressEvent, CheckpointEvent, ResultEvent, NoteEvent, ProblemEvent,
               PartEvent, PortsEvent>
      what;
  /// Whose metrics these are, if a launcher such as torchrun made ranks within the run; else 0.
  int rank = 0;
};

struct RunEnd {
  Outcome outcome = Outcome::lost;
  std::optional<int> exit_code;
  std::optional<int> signal;
  std::string error;
  /// With Outcome::spawned.
  std::vector<TaskSpec> children;
  /// When it exited or was asked to, by its host's clock. It tells which rank failed first.
  std::optional<Instant> at;
  /// It is lost because its job cannot use its first GPU.
  bool is_gpu_fault = false;
  /// All that it changed in its copy of an upload is in its output, so the copy can go.
  bool is_work_kept = false;
  /// Of one that failed: its last line on stderr, which is the reason if that was a skip.
  std::string last_words;
  /// With Outcome::spawned or Outcome::succeeded.
  Supervision supervision;
};

/// Of a run whose task has `--ranks`.
struct RankStatus {
  /// It has its files and its GPUs, and needs only its Launch.
  bool ready = false;
  /// Of a rank 0 that is ready: a port that is free on its host, and set aside.
  int port = 0;
  /// Its worker has asked it to stop, so the other ranks should be asked too.
  bool stopping = false;
  /// Set to the task's patience while its processes have done nothing for at least that long.
  std::optional<Millis> idle_for;
};

/// What a run was really started with.
struct RunSetting {
  /// On its own host.
  std::string cwd;
  /// With their placeholders replaced.
  std::string params;
  /// Of `cwd`, unless that is a copy of an upload.
  std::optional<GitState> git;
};

/// Sent in every request, with the events not yet acknowledged, until its end is acknowledged.
struct RunReport {
  RunId id;
  std::optional<int> pid;
  std::vector<TaskEvent> events;
  /// Comes with the last of the events, or after them.
  std::optional<RunEnd> end;
  RankStatus rank_status;
  /// Comes with the first news of its pid.
  std::optional<RunSetting> setting;
  /// What the progress bar in its log says now.
  std::optional<double> bar;
  /// What it is waiting for before it can start, such as how much of a data set has arrived.
  std::string preparation;
};

/// Something about the worker itself, for the `events` view.
struct Notice {
  std::string kind;
  std::string detail;
  /// Counts a worker's notices from 1, so that the queue can tell a repeat.
  std::int64_t number = 0;
};

struct GpuSample {
  std::string id;
  /// In percent, and in bytes. Unset where the driver will not tell.
  std::optional<double> utilisation;
  std::optional<std::int64_t> memory;
};

/// What a run's processes use. Sent until it is acknowledged.
struct Sample {
  RunId run;
  /// Since the worker got its Start, so that the hosts' clocks need not agree.
  Millis age{0};
  /// In percent of one core, since the sample before.
  double cpu = 0;
  std::int64_t memory = 0;
  std::vector<GpuSample> gpus;
};

/// Asks what a run is doing. It comes again until it is answered, or has been given up.
struct Probe {
  ProbeId id = 0;
  RunId run;
  ProbeKind kind = ProbeKind::stack;
  /// How long to record a flame graph.
  Millis duration{0};
};

struct ProbeAnswer {
  ProbeId id = 0;
  /// Stacks for people to read, or folded for a flame graph.
  std::string text;
  /// Why there is no text, or what is missing from it.
  std::string problem;
};

struct Request {
  WorkerId worker = 0;
  /// Grows with each request. Unset when another worker speaks for this one, which has died.
  std::optional<std::int64_t> sequence;
  std::vector<RunReport> runs;
  std::vector<Notice> notices;
  /// Why the worker takes no new task just now; empty if it does.
  std::string paused;
  /// Devices that are in other hands, or paused.
  std::set<std::string> unavailable_gpus;
  /// Asks for Reply::idle, which takes some work to find out.
  bool until_idle = false;
  /// The worker's last request. Runs that it does not end go back to the queue.
  bool leaving = false;
  /// Each run's, oldest first.
  std::vector<Sample> samples;
  std::vector<ProbeAnswer> answers;
  /// Asks to be drained if it is idle, in one transaction, so that no new task counts on it.
  bool drains_if_idle = false;
  /// Those of `unavailable_gpus` that will come round to it, with words such as "held by ada".
  std::map<std::string, std::string> gpu_holders;
  /// The data sets of which its host has a copy, by their paths on the queue's host.
  std::set<std::string> data_copies;
};

struct Start {
  RunId id;
  std::string name;
  Program program;
  /// With neither, it runs in its output folder.
  std::string cwd;
  std::string upload;
  /// The submitter's. Unset where that means nothing or must not go: the worker's own serves.
  std::optional<Environment> environment;
  /// From `--env`.
  Environment extra_environment;
  Needs needs;
  std::vector<std::string> gpus;
  RunPolicy policy;
  /// To resume from; empty if there is none.
  std::string checkpoint;
  std::vector<Input> inputs;
  Instant claimed_at;
  /// Checkpoints up to this offset are recorded. It is above zero only for a dead worker's run.
  std::int64_t checkpoints_recorded = 0;
  /// As in TaskSpec.
  std::string attachment;
  std::set<std::string> queue_volumes;
  /// The last attempt that `jq retry --fresh` has disowned.
  int fresh_after = 0;
  /// Its parent is woken by its metrics, so they should not wait.
  bool is_watched = false;
  DataSets data;
  /// Tells a worker on a slow link which checkpoints need not travel.
  Retention retention;
};

/// With `--ranks`, a Start only asks the worker to get ready. This follows when all ranks are, and
/// comes again until the run has a pid.
struct Launch {
  RunId id;
  int local_rank = 0;
  int local_ranks = 1;
  /// Its worker's place among the task's workers, and their number.
  int node = 0;
  int nodes = 1;
  /// Of all the task's ranks on this worker.
  std::vector<std::string> gpus;
  /// This worker's.
  std::string address;
  std::string master_address;
  int master_port = 0;
};

struct Stop {
  RunId id;
  /// False: it was cancelled, or ends with another rank, and gets its grace.
  /// True: it was given up, and must die at once.
  bool stale = false;
  /// It goes back in line, so it is stopped as if its worker were.
  bool requeues = false;
};

/// Another worker of the same home that the queue believes to be alive.
struct Peer {
  WorkerId id = 0;
  ProcessIdentity process;
};

/// A reply acknowledges everything in its request.
struct Reply {
  std::vector<Start> starts;
  std::vector<Launch> launches;
  std::vector<Stop> stops;
  std::vector<Probe> probes;
  /// A few of them. Each is watched by its neighbours in a ring, and not by all.
  std::vector<Peer> peers;
  /// Call again after this long at the latest: for the lease, or for a delay that ends.
  Millis call_again_in{0};
  /// Files have been let go. Removing them is left to the worker, to do beside its exchanges.
  bool has_trash = false;
  /// Finish what runs, then leave.
  bool draining = false;
  /// Nothing runs here, and nothing in the queue is on its way to running here.
  bool idle = false;
  /// With `idle`: the tasks that have yet to run, none of which this worker can expect.
  std::int64_t tasks_left = 0;
  /// Nothing was recorded: a later request came first, or the worker has left.
  bool refused = false;
  /// If its next task waits only for devices that other workers have: the fewest that would let it
  /// start, and all those that suit it.
  int gpus_wanted = 0;
  std::set<std::string> suitable_gpus;
};

}  // namespace jobq::protocol
