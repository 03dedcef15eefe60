#include "queue/intake/submission.hpp"

#include <gmock/gmock.h>

#include "queue/intake/task_options.hpp"

namespace jobq::intake {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

std::vector<TaskSpec> tasks_of(std::string_view text, const TaskRequest& defaults = {}) {
  const Origin origin{.cwd = "/home/ada/project", .environment = {{"HOME", "/home/ada"}}};
  std::vector<TaskSpec> tasks;
  Submission(requests_in(text, defaults), origin).for_each([&](const TaskSpec& spec, std::size_t) {
    tasks.push_back(spec);
  });
  return tasks;
}

/// The tasks of a line that has a command and `keys`.
std::vector<TaskSpec> tasks_with(const std::string& keys) {
  return tasks_of(R"({"command": ["true"], )" + keys + "}");
}

std::vector<std::string> params_of(const std::vector<TaskSpec>& tasks) {
  std::vector<std::string> params;
  params.reserve(tasks.size());
  for (const TaskSpec& task : tasks) {
    params.push_back(task.program.params);
  }
  return params;
}

void expect_refusal(const std::string& keys, const std::string& message) {
  EXPECT_THAT([&] { tasks_with(keys); }, testing::ThrowsMessage<UsageError>(HasSubstr(message)))
      << keys.substr(0, 100);
}

TEST(Submission, EveryOptionReachesTheSpec) {
  const TaskSpec expected{.program = {.command = {"true"}, .params = R"({"lr":1e-3})"},
                          .name = "n",
                          .group = "g",
                          .key = "k",
                          .tags = {{"t", "1"}},
                          .cwd = "/home/ada/runs",
                          .env = {{"A", "b=c"}},
                          .dependencies = {{DependencyKind::after, 1},
                                           {DependencyKind::after_any, 2},
                                           {DependencyKind::after_failure, "x"}},
                          .after_groups = {"h"},
                          .from_checkpoint = 3,
                          .priority = -5,
                          .delay = 1min,
                          .hold = true,
                          .limit = 2,
                          .needs = {"p", 4, 8LL << 30, 250, "4090", {{"site", "lab"}}, {"data"}},
                          .policy = {3, 2s, 1h, 30s, 600s, true, true},
                          .retention = {2, Objective{"val:loss", false}}};

  EXPECT_THAT(tasks_with(R"(
      "params": {"lr": 1e-3}, "name": "n", "group": "g", "key": "k", "tags": {"t": 1},
      "cwd": "~/./runs/", "env": ["A=b=c"], "after": 1, "after-any": [2], "after_failure": "x",
      "after-group": "h", "from-checkpoint": "3", "priority": -5, "delay": 60, "hold": true,
      "limit": 2.0, "pool": "p", "cpus": "4", "memory": "8G", "gpus": 0.25, "gpu_type": 4090,
      "label": "site=lab", "volumes": ["data"], "retries": 3, "backoff": "2s", "timeout": "1h",
      "stall": "10m", "preempt": true, "preemptible": true,
      "grace": "30s", "keep": 2, "best": "val:loss:min", "upload": null)"),
              ElementsAre(expected));
}

TEST(Submission, GridsMultiplyWithTheLastMovingFastest) {
  EXPECT_THAT(params_of(tasks_with(R"("grid": {"a": "[1,2], x"}, "array": "0-9:5")")),
              ElementsAre(R"({"a":"[1,2]","i":0})", R"({"a":"[1,2]","i":5})", R"({"a":"x","i":0})",
                          R"({"a":"x","i":5})"));
}

TEST(Submission, ParametersGoIntoNamesKeysAndNamedDependencies) {
  const TaskSpec task =
      tasks_with(R"("grid": {"lr": [0.10]}, "name": "e-{lr}", "key": "{lr}{x}", "after": "t-{lr}")")
          .at(0);
  EXPECT_EQ(task.name, "e-0.10");
  EXPECT_EQ(task.key, "0.10{x}");
  EXPECT_THAT(task.dependencies, ElementsAre(Dependency{.on = "t-0.10"}));
}

TEST(Submission, AKeyMayNotCollapseAGrid) {
  expect_refusal(R"("grid": {"a": [1, 2], "b": [3, 4]}, "key": "k-{a}")", "as in 'k-{a}-{b}'");
  expect_refusal(R"("grid": {"a": [1, 11], "b": [1, 11]}, "key": "{a}{b}")", "several tasks");
}

TEST(Submission, DigitsInAStringAreAnIdUnlessALineHasThatName) {
  const auto tasks = tasks_of(R"({"command": ["a"], "after": ["7", "8", 8]}
                                 {"command": ["b"], "name": "8"})");
  EXPECT_THAT(tasks.at(0).dependencies,
              ElementsAre(Dependency{.on = 7}, Dependency{.on = "8"}, Dependency{.on = 8}));
}

TEST(Submission, ALineOverridesTheDefaults) {
  const std::vector<OptionValue> options = {{find_task_option("retries"), JsonValue::string("2")},
                                            {find_task_option("grid"), JsonValue::string("a=1,2")}};
  TaskRequest defaults = request_from(options);
  defaults.spec.program.command = {"default"};

  const auto tasks =
      tasks_of(R"({} {"command": ["own"], "retries": 0, "params": {"a": 3}})", defaults);

  EXPECT_THAT(params_of(tasks), ElementsAre(R"({"a":1})", R"({"a":2})", R"({"a":3})"));
  EXPECT_EQ(tasks.at(1).policy.retries, 2);
  EXPECT_THAT(tasks.at(1).program.command, ElementsAre("default"));
  EXPECT_EQ(tasks.at(2).policy.retries, 0);
  EXPECT_THAT(tasks.at(2).program.command, ElementsAre("own"));
}

TEST(Submission, ABadValueIsNamedWithItsKey) {
  expect_refusal(R"("priorty": 1)", "line 1: unknown key 'priorty'; did you mean 'priority'?");
  expect_refusal(R"("cpus": 1.5)", "'cpus': '1.5' is not a whole number");
  expect_refusal(R"("cpus": [1])", "'cpus': '[1]' is not a string or a number");
  expect_refusal(R"("gpus": 1.5)", "nor a share of one");
  expect_refusal(R"("gpus": "nan")", "nor a share of one");
  expect_refusal(R"("memory": 512)", "give the unit");
  expect_refusal(R"("timeout": 0)", "a time-out of zero");
  expect_refusal(R"("hold": "maybe")", "neither true nor false");
  expect_refusal(R"("best": "loss")", "write loss:min");
  expect_refusal(R"("array": "9-1")", "from low to high");
  expect_refusal(R"("grid": {"a": []})", "at least one value");
  expect_refusal(R"("grid": "a=1,,2")", "an empty value");
  expect_refusal(R"("after": [0])", "is not a task id");
  expect_refusal(R"("group": "")", "the value is empty");
  expect_refusal(R"("volume": "data=/mnt")", "cannot name a volume");
  expect_refusal(R"("params": {"jq.output": 1})", "cannot name a parameter");
  expect_refusal(R"("params": {"a": ["\u0000"]})", "zero byte");
}

TEST(Submission, OptionsThatContradictEachOtherAreRefused) {
  expect_refusal(R"("limit": 2)", "add --group");
  expect_refusal(R"("gpu-type": "A100")", "add --gpus 1");
  expect_refusal(R"("job": "train")", "takes no command");
  expect_refusal(R"("cwd": "a", "upload": "b")", "leave out --cwd");
  expect_refusal(R"("params": {"i": 1}, "array": "1-2")", "'i' is given twice");
}

TEST(Submission, WhatIsPastALimitIsRefused) {
  expect_refusal(R"("array": "0-9223372036854775807")", "limit of 2000000");
  expect_refusal(R"("array": "1-1000001", "grid": {"a": [1, 2]})", "limit of 2000000");
  expect_refusal(R"("name": ")" + std::string(1025, 'n') + '"', "limit of 1024 bytes");
  const std::string large = '"' + std::string(100'000, 'x') + '"';
  expect_refusal(R"("params": {"a": )" + large + R"(}, "grid": {"b": [1, )" + large + "]}",
                 "128K for $JQ_PARAMS");
  expect_refusal(R"("array": "1-30000", "env": {"A": )" + large + "}", "limit of 2G");
}

}  // namespace
}  // namespace jobq::intake
