#include "queue/store/runs/samples.hpp"

#include "queue/model/ports.hpp"
#include "queue/store/read/usage.hpp"
#include "tests/support/queue_fixture.hpp"

namespace jobq::store {
namespace {

class SamplesTest : public QueueTest {
 protected:
  RunId start(const TaskSpec& spec = {}) {
    add(spec);
    return worker.exchange().starts.at(0).id;
  }

  static void send(PaperWorker& from, std::vector<protocol::Sample> samples) {
    protocol::Request request = from.next_request();
    request.samples = std::move(samples);
    from.accept(from.queue.exchange(request));
  }

  std::vector<std::string> cpu_points() {
    return texts("SELECT attempt || ' ' || step AS v FROM metrics WHERE name = 'sys/cpu'");
  }

  int number(const std::string& sql) { return std::stoi(texts(sql).at(0)); }

  PaperWorker worker{store, {.gpus = {{"0"}, {"1"}, {"2"}}}};
};

TEST_F(SamplesTest, ARepeatAddsNothing) {
  const RunId run = start();
  send(worker, {{.run = run, .age = 1s}});
  send(worker, {{.run = run, .age = 1s}, {.run = run, .age = 6s}});
  EXPECT_THAT(cpu_points(), ElementsAre("1 1", "1 6"));
}

TEST_F(SamplesTest, OnlyTheRunsWorkerRecordsAndOnlyUntilItsEnd) {
  const RunId run = start();
  PaperWorker other(store);
  send(other, {{.run = run, .age = 1s}});
  worker.end(run.task, Outcome::succeeded);
  send(worker, {{.run = run, .age = 2s}});
  clock.advance(1s);
  send(worker, {{.run = run, .age = 3s}});
  EXPECT_THAT(cpu_points(), ElementsAre("1 2"));
}

TEST_F(SamplesTest, AttemptsShareOneAxis) {
  const RunId first = start();
  send(worker, {{.run = first, .age = 5s, .cpu = 10}});
  clock.advance(30s);
  worker.finish(first.task, Outcome::stopped);
  const RunId second{.task = first.task, .attempt = 2};
  EXPECT_EQ(latest_usage(store, second).cpu, std::nullopt);

  send(worker, {{.run = second, .age = 1s, .cpu = 20}});

  EXPECT_THAT(cpu_points(), ElementsAre("1 5", "2 31"));
  EXPECT_EQ(latest_usage(store, first).cpu, 10);
  EXPECT_EQ(latest_usage(store, second).cpu, 20);
}

TEST_F(SamplesTest, WhatCannotBeTrueIsLeftOut) {
  const RunId run = start({.needs = {.gpu_millis = 2000}});
  send(worker, {{.run = run, .age = Millis::max()},
                {.run = run,
                 .age = 1s,
                 .cpu = std::numeric_limits<double>::quiet_NaN(),
                 .memory = -1,
                 .gpus = {{"1", 40}, {"2", 99}, {"<b>", 99}}}});

  EXPECT_THAT(texts("SELECT name AS v FROM metrics ORDER BY name"),
              ElementsAre("sys/gpu_util", "sys/gpu_util/1"));
  EXPECT_EQ(gpu_usage(store, worker.id).at("1").gpu_util, 40);
}

TEST_F(SamplesTest, AWeekStaysSmallAndKeepsItsPeakItsMeanAndItsLastMinutes) {
  const RunId run = start();
  constexpr int week = 7 * 24 * 3600;
  for (int second = 5; second <= week;) {
    Writer writer(store);
    for (const int end = second + 24 * 3600; second < end; second += 5) {
      record_sample(writer, worker.id,
                    {.run = run,
                     .age = second * 1s,
                     .cpu = second / 5 % 4 == 0 ? 200.0 : 0,
                     .memory = second == 100'000 ? 9000 : 1000});
    }
    writer.commit();
    clock.advance(24h);
  }

  EXPECT_LT(cpu_points().size(), 1000U);
  EXPECT_EQ(number("SELECT count(*) AS v FROM metrics WHERE step > 604800 - 480"), 2 * 96);
  EXPECT_NEAR(number("SELECT step AS v FROM metrics WHERE value = 9000"), 100'000, week / 60.0);
  EXPECT_NEAR(overall_usage(store, run).cpu.value(), 50, 1);
  EXPECT_EQ(overall_usage(store, run).memory, 9000);
}

TEST_F(SamplesTest, PortsMergeUpToALimitAndGoWithTheirRun) {
  const RunId run = start();
  for (int count = 0; count < 70; ++count) {
    worker.emit(run.task, protocol::PortsEvent{{{"p" + std::to_string(count), 80}}});
  }
  worker.emit(run.task, protocol::PortsEvent{{{"p0", 81}}});
  worker.exchange();
  EXPECT_EQ(read_ports(store, run.task).size(), most_ports);
  EXPECT_EQ(read_ports(store, run.task).at(0).integer("port"), 81);

  worker.finish(run.task, Outcome::stopped);
  EXPECT_THAT(read_ports(store, run.task), IsEmpty());
  worker.emit(run.task, protocol::PortsEvent{{{"again", 80}}});
  worker.exchange();
  EXPECT_THAT(texts("SELECT attempt || name AS v FROM ports"), ElementsAre("2again"));
}

TEST(PortUrl, IsMadeOnlyOfAPlainAddress) {
  EXPECT_EQ(port_url("GPU-1.lab", 80), "http://GPU-1.lab:80/");
  EXPECT_EQ(port_url("fd00::1", 80), "http://[fd00::1]:80/");
  for (const char* address : {"", "a/b", "user@host", "\"><b>", "javascript:x"}) {
    EXPECT_EQ(port_url(address, 80), "");
  }
}

}  // namespace
}  // namespace jobq::store
