#include "clients/top/monitor.hpp"

#include <format>
#include <random>

#include "base/text.hpp"
#include "queue/store/upkeep/prune.hpp"
#include "tests/support/queue_fixture.hpp"

namespace jobq::top {
namespace {

using testing::Not;
using testing::StartsWith;

std::string text_of(const Line& line) {
  std::string text;
  for (const Span& span : line) {
    text += span.text;
  }
  return text;
}

class Top : public QueueTest {
 protected:
  /// A second later, when any search has finished.
  Page look() {
    clock.advance(1s);
    Page page = monitor.look(size);
    while (monitor.rest() == 0ms) {
      page = monitor.look(size);
    }
    return page;
  }

  Page type(std::string_view bytes) {
    look();
    for (const Key& key : decoder.decode(bytes)) {
      monitor.press(key);
    }
    return look();
  }

  /// Of the table of tasks.
  std::vector<std::string> column(const std::string& title) {
    const Panel tasks = look().panels.front();
    const auto index =
        std::ranges::find(tasks.columns, title, &Column::title) - tasks.columns.begin();
    std::vector<std::string> cells;
    for (const Line& row : tasks.columns.empty() ? std::vector<Line>() : tasks.rows) {
      cells.emplace_back(trim(row.at(index).text));
    }
    return cells;
  }

  std::string selected() { return column("ID").at(look().panels.front().cursor.value()); }
  std::string footer() { return text_of(look().footer.left); }
  std::string pane_title() { return text_of(look().panels.back().title.left); }
  std::string pane_top() { return text_of(look().panels.back().rows.at(0)); }

  void write_log(const RunId& run, std::string_view text) {
    const fs::path log = store.storage().resolve(storage::Storage::log(run));
    fs::create_directories(log.parent_path());
    write_file(log, text);
  }

  static std::string numbers_to(int last) {
    std::string lines;
    for (int number = 1; number <= last; ++number) {
      lines += std::format("{}\n", number);
    }
    return lines;
  }

  Size size{.width = 100, .height = 30};
  KeyDecoder decoder;
  Monitor monitor{store, {.title = "queue.db"}};
};

TEST_F(Top, ListsRunningTasksFirstAndTheEndedNewestFirst) {
  add_all({{}, {}, {.hold = true}});
  add_all({{.dependencies = {after(3)}}, {}, {}});
  PaperWorker worker(store);
  worker.claim();
  worker.finish(1, Outcome::failed);
  worker.finish(2);

  EXPECT_THAT(column("ID"), ElementsAre("5", "6", "4", "3", "2", "1"));
  EXPECT_THAT(column("DETAIL"),
              ElementsAre("", HasSubstr("CPU"), HasSubstr("task 3 holds it up"),
                          HasSubstr("jq release 3"), "", HasSubstr("exit code 1")));
  EXPECT_EQ(text_of(look().header.at(0).right), "1 worker, 1/1 CPUs");
  EXPECT_EQ(text_of(look().header.at(1).left),
            "1 running  1 ready  1 waiting  1 held  1 failed  1 succeeded");
}

TEST_F(Top, EstimatesTheTimeLeftAndShowsTheLatestMetrics) {
  add();
  PaperWorker worker(store);
  worker.claim();
  clock.advance(9s);
  worker.emit(1, protocol::ProgressEvent{.fraction = 0.25});
  worker.emit(1, protocol::MetricsEvent{.step = 1, .metrics = {{"accuracy", 0.5}, {"loss", 2.0}}});
  worker.emit(1, protocol::MetricsEvent{.step = 2, .metrics = {{"loss", 1.5}}});
  worker.exchange();

  EXPECT_THAT(column("LEFT"), ElementsAre("30s"));
  EXPECT_THAT(column("PROGRESS"), ElementsAre("25%"));
  EXPECT_THAT(column("DETAIL"), ElementsAre("loss=1.5 accuracy=0.5"));
}

TEST_F(Top, AResumedTaskGetsAnEstimateOnlyFromThePaceThatWasSeen) {
  add();
  PaperWorker worker(store);
  worker.claim();
  worker.emit(1, protocol::ProgressEvent{.fraction = 0.5});
  clock.advance(1h);
  ASSERT_THAT(worker.finish(1, Outcome::stopped), ElementsAre(1));
  EXPECT_THAT(column("LEFT"), ElementsAre(""));

  clock.advance(9s);
  worker.emit(1, protocol::ProgressEvent{.fraction = 0.6});
  worker.exchange();
  EXPECT_THAT(column("LEFT"), ElementsAre("40s"));
}

TEST_F(Top, ATaskThatWaitsForItsChildrenHasATimeLeft) {
  add();
  PaperWorker worker(store);
  worker.claim();
  clock.advance(9s);
  worker.emit(1, protocol::ProgressEvent{.fraction = 0.5});
  worker.end(1, Outcome::spawned, {runnable()});
  ASSERT_THAT(worker.claim(), ElementsAre(2));
  EXPECT_THAT(column("LEFT"), ElementsAre("", "10s"));
}

TEST_F(Top, ASilentWorkerIsNamedWhereItsTasksMetricsWere) {
  add();
  PaperWorker(store).claim();
  clock.advance(5min);
  EXPECT_THAT(column("DETAIL"), ElementsAre(HasSubstr("its worker has been silent")));
  EXPECT_THAT(text_of(look().header.at(0).right), HasSubstr("(1 silent)"));
}

TEST_F(Top, TheCursorStaysWithItsTaskAndTheListDoesNotJump) {
  add_all(std::vector<TaskSpec>(100));
  PaperWorker worker(store);
  worker.claim();
  look();
  worker.finish(1);
  EXPECT_EQ(selected(), "2");  // Nothing was chosen yet.

  type("jk");
  worker.finish(2, Outcome::failed);
  EXPECT_EQ(selected(), "2");
  EXPECT_EQ(column("STATE").at(0), "failed");
  EXPECT_EQ(column("ID").at(1), "3");

  type("j");
  EXPECT_EQ(column("ID").at(0), "3");
  type("G");
  EXPECT_EQ(selected(), "1");
}

TEST_F(Top, APrunedTaskLeavesTheList) {
  add_all({{.hold = true}, {}});
  store::cancel_tasks(store, {.ids = {2}});
  type("Gi");
  store::prune_tasks(store, {.ids = {2}}, {});
  EXPECT_THAT(column("ID"), ElementsAre("1"));
}

TEST_F(Top, FiltersByWordsStatesIdsAndParameters) {
  add_all({{.name = "ResNet 100%", .group = "sweep"},
           {.program = {.command = {"python", "train.py"}, .params = R"({"lr":0.5,"on":"cpu"})"}},
           {.group = "sweep", .tags = {{"by", "ann"}}, .hold = true}});
  const auto found_by = [&](const std::string& words) {
    type("/\x15" + words + "\r");
    return column("ID");
  };
  EXPECT_THAT(found_by("resnet"), ElementsAre("1"));
  EXPECT_THAT(found_by("%"), ElementsAre("1"));
  EXPECT_THAT(found_by("train.py python lr=0.5 on=cpu"), ElementsAre("2"));
  EXPECT_THAT(found_by("sweep"), ElementsAre("1", "3"));
  EXPECT_THAT(found_by("sweep held"), ElementsAre("3"));
  EXPECT_THAT(found_by("by=anné\x7f"), ElementsAre("3"));
  EXPECT_THAT(found_by("2"), ElementsAre("2"));
  EXPECT_THAT(found_by("' or 1 --"), IsEmpty());
  type("\x1b");
  EXPECT_THAT(column("ID"), ElementsAre("1", "2", "3"));
}

TEST_F(Top, TheFilterFindsWhatTheListLeavesOut) {
  std::vector<TaskSpec> specs(12'000);
  specs[11'000].name = "needle";
  add_all(specs);
  EXPECT_EQ(text_of(look().panels.front().title.right), "1 of 1000+");
  type("/needle\r");
  EXPECT_THAT(column("ID"), ElementsAre("11001"));

  store::cancel_tasks(store, {});
  type("/\x15");
  EXPECT_EQ(column("ID").at(0), "12000");
  type("5001\r");
  EXPECT_THAT(column("ID"), ElementsAre("5001"));
}

TEST_F(Top, CancelsAndRetriesOnlyWhenConfirmed) {
  add({.dependencies = {after(add({.name = "first"}))}});
  type("c");
  EXPECT_EQ(footer(), "Cancel ready task 1? first");
  for (const char* keys : {"n", "c\r", "c\x1b", "\x1b[200~cy\x1b[201~"}) {
    type(keys);
    EXPECT_EQ(state(1), "ready") << keys;
  }
  type("ry");
  EXPECT_EQ(state(1), "ready");

  type("cy");
  EXPECT_EQ(state(1), "cancelled");
  type("c");
  EXPECT_EQ(footer(), "cannot cancel task 1: it has already ended");
  type("ry");
  EXPECT_EQ(footer(), "requeued tasks 1-2");
  EXPECT_EQ(state(2), "waiting");
}

TEST_F(Top, RequeuesAndStops) {
  add();
  type("R");
  EXPECT_EQ(footer(), "cannot requeue task 1: it is not running");
  PaperWorker worker(store);
  worker.claim();
  type("Ry");
  EXPECT_EQ(field(1, "interruption"), "requeueing");
  type("Sy");
  EXPECT_EQ(field(1, "interruption"), "stopping");
}

TEST_F(Top, AConfirmationIsAboutTheTaskThatItNamed) {
  add_all({{}, {}});
  PaperWorker worker(store);
  worker.claim();
  type("c");
  worker.finish(1);
  type("y");
  EXPECT_THAT(footer(), StartsWith("cannot cancel task 1"));
  EXPECT_EQ(field(2, "cancelling"), "0");
}

TEST_F(Top, KeysTypedAheadActOnTheFilteredList) {
  add_all({{.name = "keep"}, {.name = "drop"}});
  type("/drop\rcy");
  EXPECT_EQ(state(1), "ready");
  EXPECT_EQ(state(2), "cancelled");
}

TEST_F(Top, TheLogFollowsUntilItIsScrolledBack) {
  add();
  PaperWorker(store).claim();
  const RunId run{.task = 1, .attempt = 1};
  write_log(run, numbers_to(100));
  const int room = type("\r").panels.back().height - 1;
  EXPECT_EQ(pane_top(), std::to_string(101 - room));

  type("kkkj");
  write_log(run, numbers_to(200));
  EXPECT_EQ(pane_top(), std::to_string(99 - room));
  type("g");
  EXPECT_EQ(pane_top(), "1");

  type(std::string(20, ' '));
  write_log(run, numbers_to(300));
  EXPECT_EQ(pane_top(), std::to_string(301 - room));
  type("f");
  write_log(run, numbers_to(400));
  EXPECT_EQ(pane_top(), std::to_string(301 - room));
}

TEST_F(Top, TheLogMovesOnToANewAttemptAndBackByKey) {
  add();
  PaperWorker worker(store);
  worker.claim();
  write_log({.task = 1, .attempt = 1}, "before\n");
  EXPECT_EQ(pane_top(), "before");
  worker.finish(1, Outcome::stopped);
  EXPECT_EQ(pane_title(), "Log of task 1, attempt 2 of 2");
  EXPECT_EQ(pane_top(), "no output");
  type("{{");
  EXPECT_EQ(pane_top(), "before");
  EXPECT_EQ(footer(), "task 1 has no earlier attempt");
}

TEST_F(Top, RanksGoRound) {
  add({.needs = {.ranks = 3}});
  PaperWorker(store, {.cpus = 3}).claim();
  write_log({.task = 1, .attempt = 1, .rank = 2}, "the last\n");
  type("[");
  EXPECT_EQ(pane_title(), "Log of task 1, rank 2 of 3");
  EXPECT_EQ(pane_top(), "the last");
  type("]");
  EXPECT_EQ(pane_title(), "Log of task 1, rank 0 of 3");
}

TEST_F(Top, ATaskThatHasNotStartedSaysWhyAndHasNoStack) {
  add();
  EXPECT_THAT(pane_top(), HasSubstr("no worker is running"));
  type("s");
  EXPECT_THAT(footer(), HasSubstr("task 1"));
  EXPECT_THAT(pane_title(), Not(HasSubstr("Stack")));
}

TEST_F(Top, GpusScrollAndNameTheirTasks) {
  Capacity capacity;
  for (int id = 0; id < 16; ++id) {
    capacity.gpus.push_back({.id = std::to_string(id), .model = "A100"});
  }
  add({.name = "bert", .needs = {.gpu_millis = whole_gpu}});
  PaperWorker(store, capacity).claim();
  EXPECT_EQ(text_of(look().panels.at(1).rows.front()), "paper0A1001 bert");
  EXPECT_EQ(text_of(type("\tG").panels.at(1).rows.back()), "paper15A100free");
}

TEST_F(Top, AnyKeysOnAnyScreenLeaveAPageThatFits) {
  add_all({{.needs = {.ranks = 2}}, {}, {}, {.hold = true}});
  PaperWorker(store, {.cpus = 2, .gpus = {{.id = "0"}}}).claim();
  write_log({.task = 1, .attempt = 1}, numbers_to(50));
  constexpr std::string_view keys = "jkgG b\t\t\r\x1b/\x7flif[]{}crn?1";
  std::mt19937 random(8);  // NOLINT(bugprone-random-generator-seed): to be the same each time.
  for (int turn = 0; turn < 500; ++turn) {
    size = {.width = static_cast<int>(1 + random() % 120),
            .height = static_cast<int>(1 + random() % 40)};
    const Page page = type(keys.substr(random() % keys.size(), 1));
    auto height = std::ssize(page.header) + 1;
    for (const Panel& panel : page.panels) {
      height += panel.height;
    }
    ASSERT_LE(height, size.height) << turn;
    ASSERT_TRUE(size.height < 4 || !page.panels.empty()) << turn;
  }
}

}  // namespace
}  // namespace jobq::top
