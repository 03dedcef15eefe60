#include "queue/serve/serve.hpp"

#include <format>

#include "queue/protocol/checksum.hpp"
#include "queue/protocol/conversation.hpp"
#include "queue/storage/storage_names.hpp"
#include "queue/store/runs/probes.hpp"
#include "queue/store/tasks/task_data.hpp"
#include "tests/support/queue_fixture.hpp"
#include "tests/unit/queue/serve/joined_sockets.hpp"

namespace jobq::serve {
namespace {

/// Says whatever a test likes to a real `serve`.
class FarEnd {
 public:
  FarEnd(const store::Store& store, std::optional<MachineId> machine,
         const protocol::Greeting& greeting)
      : server_([this, &store, machine] {
          refusal_as<std::runtime_error>([&] { serve(*queues_end_, store.paths(), machine); });
        }),
        welcome(ask(greeting)) {}
  FarEnd(const FarEnd&) = delete;
  FarEnd& operator=(const FarEnd&) = delete;
  ~FarEnd() { queues_end_->hang_up(); }

  void send(const protocol::Message& message, std::string_view payload = {}) {
    workers_end_->send(protocol::pack_message(message), payload);
  }

  protocol::Message ask(const protocol::Message& question, std::string_view payload = {}) {
    send(question, payload);
    protocol::Message answer = protocol::Ring{};
    while (std::holds_alternative<protocol::Ring>(answer)) {
      answer = protocol::unpack_message(workers_end_->receive().message);
    }
    return answer;
  }

 private:
  JoinedSockets sockets_;
  std::unique_ptr<protocol::Channel> queues_end_ = channel_on(sockets_.near);
  std::unique_ptr<protocol::Channel> workers_end_ = channel_on(sockets_.far);
  std::jthread server_;

 public:
  protocol::Message welcome;
};

std::string refusal_in(const protocol::Message& answer) {
  const auto* refusal = std::get_if<protocol::Refusal>(&answer);
  return refusal != nullptr ? refusal->reason : "(it was accepted)";
}

/// A worker on a rented machine, which claims to be in the default pool.
class ServeTest : public QueueTest {
 protected:
  static constexpr MachineId machine = 1;

  ServeTest() {
    store.database().run_script(R"sql(
        INSERT INTO jq_pool (name, shared_home, rented, transfer_limit) VALUES ('cloud', 0, 1, 100);
        INSERT INTO jq_machine (pool, provider, state, created_at_ms)
        VALUES ('cloud', 'vast', 'running', 0))sql");
    exchanges = std::make_unique<FarEnd>(store, machine, protocol::Greeting{});
    files = std::make_unique<FarEnd>(store, machine,
                                     protocol::Greeting{.purpose = protocol::Purpose::files});
    worker = std::get<protocol::Joined>(exchanges->ask(hello)).worker;
  }

  protocol::Reply exchange(std::vector<protocol::RunReport> runs = {}) {
    return std::get<protocol::Reply>(exchanges->ask(
        protocol::Request{.worker = worker, .sequence = ++sequence, .runs = std::move(runs)}));
  }

  RunId start(TaskSpec spec = {}) {
    spec.needs.pool = "cloud";
    add(spec);
    return exchange().starts.at(0).id;
  }

  /// A task of the default pool that has succeeded, with a file in its output.
  TaskId finished_elsewhere() {
    const TaskId task = add();
    PaperWorker local(store);
    local.claim();
    local.finish(task);
    fs::create_directories(resolve(storage::Storage::output(task)));
    write_file(resolve(storage::Storage::output(task)) / "secret", "x");
    return task;
  }

  std::string error_of_spawning(const TaskSpec& child) {
    const RunId run = start();
    exchange(
        {{.id = run,
          .end = protocol::RunEnd{.outcome = Outcome::spawned, .children = {runnable(child)}}}});
    return field(run.task, "error");
  }

  protocol::Message ask(protocol::Request request) {
    request.worker = worker;
    request.sequence = ++sequence;
    return exchanges->ask(request);
  }

  /// All that the queue has recorded of tasks.
  std::vector<std::string> records() {
    std::vector<std::string> cells;
    for (const std::string table :
         {"jq_task", "jq_run", "jq_gang", "jq_part", "jq_metric", "jq_port", "jq_probe",
          "jq_checkpoint", "jq_trash", "jq_event"}) {
      for (store::Rows row = store.database().query("SELECT * FROM " + table); row.next();) {
        for (int index = 0; index < row.column_count(); ++index) {
          const std::string column = row.column_name(index);
          cells.push_back(std::format("{}.{}={}", table, column, row.text(column.c_str())));
        }
      }
    }
    return cells;
  }

  /// Every kind of thing that a worker can say of a run, in one report after another.
  static protocol::Request all_about(const RunId& run) {
    const std::string path = storage::Storage::checkpoint(run, 100);
    const std::vector<protocol::TaskEvent> events = {
        {101, protocol::MetricsEvent{.metrics = {{"loss", 0}}}},
        {102, protocol::ProgressEvent{1}},
        {103, protocol::CheckpointEvent{.path = path}},
        {104, protocol::ResultEvent{R"({"forged":1})"}},
        {105, protocol::NoteEvent{"forged"}},
        {106, protocol::ProblemEvent{"forged"}},
        {107, protocol::PartEvent{.number = 1}},
        {108, protocol::PortsEvent{{{"web", 80}}}}};
    EXPECT_EQ(events.size(), std::variant_size_v<decltype(protocol::TaskEvent::what)>);
    return {
        .runs = {{.id = run, .pid = 7, .events = events},
                 {.id = run, .rank_status = {.ready = true, .stopping = true, .idle_for = 1h}},
                 {.id = run, .setting = protocol::RunSetting{.cwd = "/forged", .params = "{}"}},
                 {.id = run,
                  .end = protocol::RunEnd{.outcome = Outcome::spawned, .children = {runnable()}}}},
        .samples = {{.run = run, .age = 5s, .cpu = 50}}};
  }

  void expect_no_file_of(const RunId& run) {
    const protocol::Parcel output{run, storage::Storage::output(run.task)};
    for (const protocol::Message& question :
         {protocol::Message(protocol::Fetch{output}),
          protocol::Message(protocol::SendMore{.parcel = output}),
          protocol::Message(protocol::Deliver{output}),
          protocol::Message(protocol::LogPiece{.run = run})}) {
      EXPECT_THAT(refusal_in(files->ask(question)), HasSubstr("not this worker's"));
    }
    EXPECT_FALSE(fs::exists(resolve(storage::Storage::log(run))));
  }

  fs::path resolve(const std::string& path) { return store.storage().resolve(path); }

  protocol::Hello hello{.name = "far", .home = "its-own", .shares_storage = false};
  std::unique_ptr<FarEnd> exchanges;
  std::unique_ptr<FarEnd> files;
  WorkerId worker = 0;
  std::int64_t sequence = 0;
};

TEST_F(ServeTest, TheQueueChoosesThePoolAndWithholdsTheEnvironment) {
  add();
  const TaskId named = add({.env = {{"GIVEN", "1"}}, .needs = {.pool = "cloud"}});

  const protocol::Start start = exchange().starts.at(0);

  EXPECT_EQ(start.id.task, named);
  EXPECT_EQ(start.environment, std::nullopt);
  EXPECT_EQ(start.cwd, "");
  EXPECT_EQ(start.extra_environment.at("GIVEN"), "1");
  EXPECT_EQ(std::get<protocol::Welcome>(exchanges->welcome).storage_root, "");
}

TEST_F(ServeTest, ARepeatedHelloOrNoticeCountsOnce) {
  EXPECT_EQ(std::get<protocol::Joined>(exchanges->ask(hello)).worker, worker);
  for (const std::int64_t again : {1, 2}) {
    exchanges->ask(protocol::Request{
        .worker = worker, .sequence = again, .notices = {{"transfer", "text", 1}}});
  }
  EXPECT_THAT(texts("SELECT detail AS v FROM events"), ElementsAre("text"));
}

TEST_F(ServeTest, WhatNoWorkerSendsIsRefused) {
  const RunId run = start();
  const auto refusal_of = [&](const protocol::Request& request) {
    return refusal_in(ask(request));
  };
  const auto refusal_of_event = [&](const decltype(protocol::TaskEvent::what)& what) {
    return refusal_of({.runs = {{.id = run, .events = {{.offset = 1, .what = what}}}}});
  };

  EXPECT_THAT(refusal_of_event(protocol::MetricsEvent{.metrics = {{"sys/cpu", 1}}}),
              HasSubstr("sys/"));
  EXPECT_THAT(refusal_of_event(protocol::PortsEvent{{{"<b>", 80}}}),
              HasSubstr("cannot name a port"));
  EXPECT_THAT(refusal_of_event(protocol::PortsEvent{{{"web", 0}}}), HasSubstr("from 1 to 65535"));
  EXPECT_THAT(refusal_of({.answers = {{.text = std::string(longest_probe_text + 1, 'x')}}}),
              HasSubstr("too long"));
  EXPECT_THAT(refusal_of_event(protocol::ProgressEvent{1e300}), HasSubstr("from 0 to 1"));
  EXPECT_THAT(refusal_of_event(protocol::ResultEvent{"[]"}), HasSubstr("an object"));
  EXPECT_THAT(refusal_of({.runs = {{.id = run, .rank_status = {.idle_for = Millis::min()}}}}),
              HasSubstr("idle"));
  EXPECT_THAT(refusal_of({.unavailable_gpus = {std::string(2000, 'x')}}), HasSubstr("GPUs"));
  EXPECT_THAT(
      refusal_of({.unavailable_gpus = {"0"}, .gpu_holders = {{"0", std::string(2000, 'x')}}}),
      HasSubstr("holder"));
  hello.capacity.gpus.resize(2000);
  EXPECT_THAT(refusal_in(exchanges->ask(hello)), HasSubstr("past the limits"));
}

TEST_F(ServeTest, ItsResultsCannotBreakAQueryOverAllTasks) {
  const RunId run = start();
  exchange({{.id = run,
             .events = {{1, protocol::ResultEvent{"\xEF\xBB\xBF{\"lr\": 1e-3}"}}},
             .end = protocol::RunEnd{.outcome = Outcome::succeeded}}});

  EXPECT_EQ(field(run.task, "json(result)"), R"({"lr":1e-3})");
}

TEST_F(ServeTest, ItsNoticesCannotPassForTheQueues) {
  ask({.notices = {{"machine-destroyed", "machine 1 is gone", 1}, {"gpu-paused", "hot", 2}}});

  EXPECT_THAT(texts("SELECT kind AS v FROM events"), ElementsAre("worker-notice", "gpu-paused"));
}

TEST_F(ServeTest, NothingThatItSaysTouchesTheRunOfAnotherMachine) {
  store.database().run_script(R"sql(
      INSERT INTO jq_machine (pool, provider, state, created_at_ms)
      VALUES ('cloud', 'vast', 'running', 0))sql");
  FarEnd neighbour(store, machine + 1, {});
  const WorkerId other = std::get<protocol::Joined>(neighbour.ask(hello)).worker;
  add({.needs = {.pool = "cloud", .ranks = 1}});
  const RunId run =
      std::get<protocol::Reply>(neighbour.ask(protocol::Request{.worker = other, .sequence = 1}))
          .starts.at(0)
          .id;
  protocol::Request forged = all_about(run);
  forged.answers = {{.id = store::ask_probe(store, {.task = run.task}), .text = "forged"}};
  const std::vector<std::string> before = records();

  const protocol::Reply reply = std::get<protocol::Reply>(ask(forged));
  forged.worker = other;
  for (const std::optional<std::int64_t> claimed : {std::optional<std::int64_t>(2), {}}) {
    forged.sequence = claimed;
    EXPECT_TRUE(std::get<protocol::Reply>(exchanges->ask(forged)).refused);
  }

  EXPECT_EQ(records(), before);
  EXPECT_TRUE(reply.starts.empty() && reply.launches.empty() && reply.probes.empty() &&
              reply.peers.empty());
  expect_no_file_of(run);
  neighbour.ask(forged);
  EXPECT_NE(records(), before);
}

TEST_F(ServeTest, NothingThatItSaysTouchesARunOfItsOwnThatHasEnded) {
  const RunId run = start();
  const std::string path = storage::Storage::checkpoint(run, 100);
  fs::create_directories(resolve(path));
  exchange({{.id = run,
             .events = {{100, protocol::CheckpointEvent{.path = path}}},
             .end = protocol::RunEnd{.outcome = Outcome::succeeded}}});
  clock.advance(1s);
  const std::vector<std::string> before = records();

  EXPECT_FALSE(std::get<protocol::Reply>(ask(all_about(run))).refused);

  EXPECT_EQ(records(), before);
  store::empty_trash(store);
  EXPECT_TRUE(fs::exists(resolve(path)));
  expect_no_file_of(run);
}

TEST_F(ServeTest, ASurveyTellsOnlyOfTasksThatItWasGiven) {
  const TaskId given = finished_elsewhere();
  const TaskId other = finished_elsewhere();
  const RunId run = start({.dependencies = {after(given)}});

  const auto tasks =
      std::get<protocol::Standings>(files->ask(protocol::Survey{{given, other, run.task}})).tasks;

  EXPECT_TRUE(tasks.at(0).has_output);
  EXPECT_FALSE(tasks.at(1).has_output);
  EXPECT_EQ(tasks.at(2).open_attempt, 1);
}

TEST_F(ServeTest, ItCannotSpeakForAnotherWorker) {
  const TaskId task = add();
  PaperWorker local(store);
  local.claim();

  EXPECT_TRUE(std::get<protocol::Reply>(
                  exchanges->ask(protocol::Request{.worker = local.id, .leaving = true}))
                  .refused);
  const protocol::Reply reply = exchange(
      {{.id = local.held.at(task).id, .end = protocol::RunEnd{.outcome = Outcome::succeeded}}});

  EXPECT_EQ(state(task), "running");
  EXPECT_THAT(reply.peers, IsEmpty());
  EXPECT_THAT(refusal_in(files->ask(
                  protocol::Deliver{{local.held.at(task).id, storage::Storage::output(task)}})),
              HasSubstr("not this worker's"));
}

TEST_F(ServeTest, ARunReadsOnlyWhatItWasGiven) {
  const TaskId given = finished_elsewhere();
  const TaskId other = finished_elsewhere();
  const RunId run = start({.dependencies = {after(given)}});

  EXPECT_EQ(std::get<protocol::Listing>(
                files->ask(protocol::Fetch{{run, storage::Storage::output(given)}}))
                .tree.size(),
            1);
  for (const std::string& path :
       {storage::Storage::output(other),
        storage::Storage::output(given) + "/../" + std::to_string(other), std::string("outputs"),
        std::string(""), std::string("../.."), (folder / "").string()}) {
    EXPECT_THAT(refusal_in(files->ask(protocol::Fetch{{run, path}})), HasSubstr("not given"))
        << path;
  }
}

TEST_F(ServeTest, AHardLinkToTheQueueIsNotListed) {
  const TaskId given = finished_elsewhere();
  fs::create_hard_link(store.paths().database(),
                       resolve(storage::Storage::output(given)) / "copy.db");
  const RunId run = start({.dependencies = {after(given)}});

  EXPECT_EQ(std::get<protocol::Listing>(
                files->ask(protocol::Fetch{{run, storage::Storage::output(given)}}))
                .tree.size(),
            1);
}

TEST_F(ServeTest, ARunWritesOnlyItsOwnAndWithinTheLimit) {
  const TaskId given = finished_elsewhere();
  const RunId run = start({.dependencies = {after(given)}});

  for (const std::string& path :
       {storage::Storage::output(given), storage::Storage::checkpoint({given, 1}, 5),
        storage::Storage::checkpoint(run, 5) + "/..",
        storage::Storage::upload(std::string(64, 'a')),
        storage::delivered_upload(run, "x") + "/../../queue-id"}) {
    EXPECT_THAT(refusal_in(files->ask(protocol::Deliver{{run, path}})), HasSubstr("not this run's"))
        << path;
  }
  EXPECT_THAT(refusal_in(files->ask(protocol::Deliver{{run, storage::Storage::output(run.task)},
                                                      {{.path = "big", .size = 101}}})),
              HasSubstr("--transfer-limit"));
}

TEST_F(ServeTest, AStrangersLinksMayOnlyLeadDown) {
  const RunId run = start();
  const protocol::Parcel parcel{run, storage::Storage::output(run.task)};
  files->ask(protocol::Deliver{
      parcel,
      {{.path = "down", .kind = protocol::EntryKind::link, .link_target = "epoch-3"},
       {.path = "key", .kind = protocol::EntryKind::link, .link_target = "/home/key"},
       {.path = "up", .kind = protocol::EntryKind::link, .link_target = "a/../.."}}});
  files->send(protocol::TakeMore{parcel});

  EXPECT_THAT(std::get<protocol::Done>(files->ask(protocol::Receipt{})).left_out,
              ElementsAre("key", "up"));
  EXPECT_EQ(protocol::list_tree(resolve(parcel.path)).size(), 1);
}

TEST_F(ServeTest, FilesOfAnAttemptThatEndsMidwayNeverArrive) {
  const RunId run = start();
  const protocol::Parcel parcel{run, storage::Storage::output(run.task)};
  files->ask(protocol::Deliver{parcel, {{.path = "late", .size = 1}}});
  exchange({{.id = run, .end = protocol::RunEnd{.outcome = Outcome::failed}}});

  files->send(protocol::TakeMore{parcel});
  files->send(protocol::Piece{.checksum = protocol::Checksum().add("x").result()}, "x");

  EXPECT_THAT(refusal_in(files->ask(protocol::Receipt{})), HasSubstr("not this worker's"));
  EXPECT_THAT(protocol::list_tree(resolve(parcel.path)), IsEmpty());
}

TEST_F(ServeTest, ANameThatTheStorageCannotHoldIsRefusedForGood) {
  const RunId run = start();
  const protocol::Parcel parcel{run, storage::Storage::output(run.task)};
  files->ask(protocol::Deliver{
      parcel, {{.path = std::string(300, 'x'), .kind = protocol::EntryKind::folder}}});
  files->send(protocol::TakeMore{parcel});

  const protocol::Refusal refusal = std::get<protocol::Refusal>(files->ask(protocol::Receipt{}));
  EXPECT_TRUE(refusal.is_final);
  EXPECT_THAT(refusal.reason, HasSubstr("too long"));
}

TEST_F(ServeTest, ALogPieceThatComesTwiceOrEarlyChangesNothing) {
  const RunId run = start();
  const auto size_after = [&](std::int64_t offset, std::string_view bytes) {
    return std::get<protocol::LogSize>(
               files->ask(protocol::LogPiece{.run = run, .offset = offset}, bytes))
        .size;
  };
  EXPECT_EQ(size_after(0, "one "), 4);
  EXPECT_EQ(size_after(0, "one two "), 8);
  EXPECT_EQ(size_after(14, "four"), 8);
  EXPECT_EQ(read_file(resolve(storage::Storage::log(run))), "one two ");
}

TEST_F(ServeTest, ACheckpointMustBeTheRunsOwn) {
  const RunId run = start();
  const protocol::Request request{
      .worker = worker,
      .sequence = ++sequence,
      .runs = {{.id = run,
                .events = {{.offset = 1, .what = protocol::CheckpointEvent{.path = "../.."}}}}}};

  EXPECT_THAT(refusal_in(exchanges->ask(request)), HasSubstr("not this run's checkpoint"));
  EXPECT_THAT(texts("SELECT path AS v FROM checkpoints"), IsEmpty());
}

TEST_F(ServeTest, ChildrenStayInThePoolAndReachNoOtherTask) {
  const TaskId other = finished_elsewhere();

  EXPECT_THAT(error_of_spawning({.needs = {.pool = "default"}}), HasSubstr("another pool"));
  EXPECT_THAT(error_of_spawning({.dependencies = {after(other)}}),
              HasSubstr("not among its inputs"));
  EXPECT_THAT(error_of_spawning({.from_checkpoint = other}), HasSubstr("not among its inputs"));
  EXPECT_THAT(error_of_spawning({.after_groups = {"sweep"}}), HasSubstr("after-group"));
  EXPECT_THAT(error_of_spawning({.key = "nightly"}), HasSubstr("key"));
  EXPECT_THAT(error_of_spawning({.upload = storage::Storage::output(other)}), HasSubstr("upload"));
  EXPECT_THAT(error_of_spawning({.program = {.params = "{"}}), HasSubstr("cannot spawn"));
  EXPECT_EQ(error_of_spawning({}), "");
}

TEST_F(ServeTest, ARunReachesAndHandsOnOnlyItsOwnVolumes) {
  add({.queue_volumes = {"private"}, .hold = true});
  const RunId run = start({.queue_volumes = {"models"}});
  const protocol::Parcel own{run, "volumes/models"};

  EXPECT_TRUE(std::holds_alternative<protocol::Listing>(files->ask(protocol::Fetch{own})));
  EXPECT_TRUE(std::holds_alternative<protocol::Wanted>(files->ask(protocol::Deliver{own})));
  for (const char* path : {"volumes/private", "volumes/models/../private", "volumes", "models"}) {
    EXPECT_THAT(refusal_in(files->ask(protocol::Fetch{{run, path}})), HasSubstr("not given"));
    EXPECT_THAT(refusal_in(files->ask(protocol::Deliver{{run, path}})), HasSubstr("not this run"));
  }
  exchange({{.id = run,
             .end = protocol::RunEnd{
                 .outcome = Outcome::spawned,
                 .children = {runnable({.queue_volumes = {"models"}, .hold = true})}}}});
  EXPECT_EQ(field(run.task + 1, "queue_volumes"), R"(["models"])");
  EXPECT_THAT(refusal_in(files->ask(protocol::Deliver{own})), HasSubstr("not this worker's"));
  EXPECT_THAT(error_of_spawning({.queue_volumes = {"private"}}), HasSubstr("does not have"));
  EXPECT_THAT(error_of_spawning({.queue_volumes = {".."}}), HasSubstr("malformed"));
}

TEST_F(ServeTest, ARunReadsOnlyItsOwnDataAndOnlyWhileItIsOpen) {
  const std::string own = resolve("own");
  const std::string other = resolve("other");
  fs::create_directory(own);
  write_file(own + "/file", "x");
  add({.data = {{"d", other}}, .hold = true});
  const RunId run = start({.data = {{"d", own}}});

  for (const std::string& path : {other, own + "/..", own + "/file", std::string("own")}) {
    EXPECT_THAT(refusal_in(files->ask(protocol::FindData{{run, path}})), HasSubstr("not given"));
    EXPECT_THAT(refusal_in(files->ask(protocol::ScanData{{run, path}, true})),
                HasSubstr("not given"));
    EXPECT_THAT(refusal_in(files->ask(protocol::ScanData{{run, path}})), HasSubstr("cut off"));
  }
  const protocol::Parcel parcel{run, own};
  EXPECT_THAT(std::get<protocol::DataFound>(files->ask(protocol::FindData{parcel})).landmarks,
              testing::IsEmpty());
  for (bool is_first = true;
       !std::get<protocol::DataScanned>(files->ask(protocol::ScanData{parcel, is_first}))
            .listing_bytes;) {
    is_first = false;
  }
  const auto ask_for = [&](std::int64_t entry, std::int64_t offset) {
    return refusal_in(files->ask(
        protocol::SendData{.parcel = parcel, .entries = {entry}, .offset = offset, .bytes = 9}));
  };
  EXPECT_THAT(ask_for(-1, 0), HasSubstr("not next on the list"));
  EXPECT_THAT(ask_for(0, 0), HasSubstr("not next on the list"));
  EXPECT_THAT(ask_for(1, -1), HasSubstr("no part"));
  EXPECT_THAT(ask_for(2, 0), HasSubstr("not next on the list"));
  exchange({{.id = run, .end = protocol::RunEnd{.outcome = Outcome::succeeded}}});
  EXPECT_THAT(ask_for(1, 0), HasSubstr("not this worker's"));
}

TEST_F(ServeTest, AChildGetsNoDataThatItsParentLacks) {
  const std::string own = resolve("own");
  fs::create_directories(own + "/part");
  fs::create_directory_symlink("..", own + "/above");
  const auto spawn = [&](DataSets data) {
    const RunId run = start({.data = {{"d", own}}});
    const TaskSpec child = runnable({.data = std::move(data), .hold = true});
    exchange(
        {{.id = run, .end = protocol::RunEnd{.outcome = Outcome::spawned, .children = {child}}}});
    return run.task;
  };

  for (const std::string& path : {own + "/..", own + "/above", own + "er", std::string("/etc"),
                                  std::string("{jq.upload}/link")}) {
    EXPECT_THAT(field(spawn({{"e", path}}), "error"), HasSubstr("only data that it has itself"));
  }
  const TaskId child = spawn({{"e", own + "/part"}, {"init=/etc", "/etc"}}) + 1;
  EXPECT_EQ(store::data_of(store.database(), child), (DataSets{{"d", own}, {"e", own + "/part"}}));
}

TEST_F(ServeTest, AChildInheritsNoDataThatItsParentLacked) {
  const TaskId train = add({.data = {{"data=/private", "/private"}}});
  PaperWorker local(store);
  local.claim();
  local.finish(train);
  store.database().run(
      "INSERT INTO jq_checkpoint (task, attempt, path, metrics, at_ms) "
      "VALUES (:task, 1, 'checkpoints/1/1.0-1', '{}', 0)",
      {{":task", train}});
  const TaskSpec evaluate = runnable({.data = {{"data=", "checkpoint"}}, .from_checkpoint = train});

  const RunId parent = start({.dependencies = {{.on = train}}});
  const protocol::Reply reply =
      exchange({{.id = parent,
                 .end = protocol::RunEnd{.outcome = Outcome::spawned, .children = {evaluate}}}});
  EXPECT_THAT(reply.starts.at(0).data, testing::IsEmpty());

  add(evaluate);
  EXPECT_EQ(local.claim().size(), 1);
  EXPECT_TRUE(store::data_of(store.database(), parent.task + 2).contains("data=/private"));
}

TEST_F(ServeTest, AWorkerOfTheFirstReleasePassesOverTasksWithData) {
  exchanges = std::make_unique<FarEnd>(store, machine, protocol::Greeting{.version = "0.1.0"});
  const TaskId with_data = add({.data = {{"d", "/set"}}, .needs = {.pool = "cloud"}});
  const TaskId with_path = add({.data = {{"init=/", "/"}}, .needs = {.pool = "cloud"}});

  EXPECT_EQ(start({.data = {{"init=/only/there", "/only/there"}, {"data=", "checkpoint"}}}).task,
            with_path + 1);
  EXPECT_EQ(field(with_data, "state"), "ready");
  EXPECT_EQ(field(with_path, "state"), "ready");
}

TEST_F(ServeTest, AWorkerOfTheFirstReleasePassesOverOptionsThatItWouldIgnore) {
  exchanges = std::make_unique<FarEnd>(store, machine, protocol::Greeting{.version = "0.1.0"});
  add({.queue_volumes = {"models"}, .needs = {.pool = "cloud"}});
  const TaskId last = add({.needs = {.pool = "cloud"}, .policy = {.stall = Millis(1000)}});

  EXPECT_EQ(start().task, last + 1);
}

TEST_F(ServeTest, AChildHasOnlyValuesThatEnqueueWouldTake) {
  for (const TaskSpec& child : std::vector<TaskSpec>{{.program = {.job = "and a command"}},
                                                     {.delay = Millis::max()},
                                                     {.deadline = Millis::min()},
                                                     {.group = "next-week", .limit = -1},
                                                     {.needs = {.cpus = 0}},
                                                     {.needs = {.ranks = 1'000'000}},
                                                     {.policy = {.grace = Millis::max()}}}) {
    EXPECT_THAT(error_of_spawning(child), HasSubstr("malformed"));
  }
}

TEST_F(ServeTest, ANewerProtocolIsRefusedWithBothVersions) {
  const FarEnd newer(store, machine,
                     {.protocol = protocol::protocol_version + 1, .version = "9.0"});
  EXPECT_THAT(refusal_in(newer.welcome),
              testing::ContainsRegex("'9.0' with protocol 2.*with protocol 1; upgrade"));
}

TEST_F(ServeTest, OnlyThePoolsWatchGivesUpAPoolsWorker) {
  const RunId run = start();
  PaperWorker local(store);
  store::PoolWatch watch(store);
  const auto for_two_leases = [&](const auto& look) {
    for (Millis passed{0}; passed < 2 * hello.lease; passed += 5s) {
      clock.advance(5s);
      look();
    }
  };

  for_two_leases([&] { local.exchange(); });
  EXPECT_EQ(state(run.task), "running");
  for_two_leases([&] { watch.look(); });
  EXPECT_EQ(state(run.task), "ready");
}

}  // namespace
}  // namespace jobq::serve
