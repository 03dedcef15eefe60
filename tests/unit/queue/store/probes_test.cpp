#include "queue/store/runs/probes.hpp"

#include "tests/support/queue_fixture.hpp"

namespace jobq::store {
namespace {

class ProbesTest : public QueueTest {
 protected:
  ProbesTest() {
    worker.claim();
    worker.held.at(task).pid = 42;
  }

  ProbeId ask() { return ask_probe(store, {.task = task}); }

  static protocol::Reply answer(PaperWorker& from, protocol::ProbeAnswer answer) {
    protocol::Request request = from.next_request();
    request.answers = {std::move(answer)};
    return from.queue.exchange(request);
  }

  std::string failure_of(ProbeId id) {
    const ProbeStatus status = poll_probe(store, id);
    return status.is_done ? status.problem : "(it is still open)";
  }

  TaskId task = add();
  PaperWorker worker{store};
};

TEST_F(ProbesTest, AProbeComesAgainUntilItsOwnWorkerAnswers) {
  const ProbeId id = ask();
  EXPECT_EQ(ask(), id);
  EXPECT_EQ(worker.exchange().probes.at(0).run.task, task);
  PaperWorker other(store);
  answer(other, {.id = id, .text = "forged"});
  EXPECT_EQ(worker.exchange().probes.at(0).id, id);
  EXPECT_FALSE(poll_probe(store, id).is_done);

  EXPECT_THAT(answer(worker, {.id = id, .text = "main"}).probes, IsEmpty());
  answer(worker, {.id = id, .text = "a second answer"});

  EXPECT_EQ(poll_probe(store, id).text, "main");
  EXPECT_NE(ask(), id);
}

TEST_F(ProbesTest, ASilentWorkerIsGivenUpAndNotTroubledLater) {
  worker.exchange();
  const ProbeId id = ask();
  clock.advance(21s);
  EXPECT_THAT(failure_of(id), HasSubstr("worker paper did not answer, and was last heard 21"));
  EXPECT_THAT(worker.exchange().probes, IsEmpty());
}

TEST_F(ProbesTest, ALongRecordingIsWaitedForButNotForEver) {
  const ProbeId id = ask_probe(store, {.task = task, .kind = ProbeKind::flame, .duration = 5min});
  EXPECT_EQ(worker.exchange().probes.at(0).duration, 5min);
  clock.advance(6min);
  EXPECT_FALSE(poll_probe(store, id).is_done);
  clock.advance(1min);
  EXPECT_THAT(failure_of(id), HasSubstr("did not answer"));
}

TEST_F(ProbesTest, ATaskWithoutAProcessSaysWhy) {
  worker.held.at(task).pid.reset();
  const ProbeId early = ask();
  clock.advance(21s);
  EXPECT_THAT(worker.exchange().probes, IsEmpty());
  EXPECT_THAT(failure_of(early), HasSubstr("has no process yet"));

  const ProbeId late = ask();
  worker.finish(task);
  EXPECT_THAT(failure_of(late), HasSubstr("ended before its worker could look"));
  EXPECT_THAT(refusal_as<UserError>([&] { ask(); }), HasSubstr("its state is succeeded"));
}

TEST_F(ProbesTest, OldAnswersAreClearedAway) {
  for (int count = 0; count < 40; ++count) {
    answer(worker, {.id = ask(), .text = "main"});
  }
  EXPECT_EQ(poll_probe(store, 1).text, "main");

  clock.advance(2min);
  ask();
  EXPECT_THAT(texts("SELECT count(*) AS v FROM jq_probe"), ElementsAre("32"));
  EXPECT_THAT(refusal_as<UsageError>([&] { poll_probe(store, 1); }), HasSubstr("ask for a new"));

  clock.advance(25h);
  ask();
  EXPECT_THAT(texts("SELECT count(*) AS v FROM jq_probe"), ElementsAre("1"));
}

}  // namespace
}  // namespace jobq::store
