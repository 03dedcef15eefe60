#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <jobq/task.hpp>

#include "tests/support/scratch_folder.hpp"

namespace jobq::task {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

// An empty variable counts as unset.
void set(const char* name, const std::string& value) {
  ::setenv(name, value.c_str(), 1);
}

struct TaskClient : testing::Test {
  TaskClient() {
    set("JQ_EVENTS", folder / "events");
    set("JQ_STAGING", folder / "staging");
    set("JQ_CHECKPOINT", "");
  }

  [[nodiscard]] std::vector<std::string> events() const {
    std::vector<std::string> lines;
    std::ifstream in(folder / "events");
    for (std::string line; std::getline(in, line);) {
      lines.push_back(line);
    }
    return lines;
  }

  [[nodiscard]] fs::path staged(std::size_t event) const {
    return Json::from_text(events().at(event))["checkpoint"].as<fs::path>();
  }

  ScratchFolder folder;
};

TEST_F(TaskClient, AppendsOneLineForEachEvent) {
  report({{"loss", 0.31}}, 200);
  progress(0.4);
  result({{"accuracy", 0.91}});
  spawn({Json::object({{"job", "train"}})});

  EXPECT_THAT(events(),
              ElementsAre(R"({"metrics":{"loss":0.31},"step":200})", R"({"progress":0.4})",
                          R"({"result":{"accuracy":0.91}})", R"({"spawn":[{"job":"train"}]})"));
}

TEST_F(TaskClient, CheckpointsAreCopiesInFoldersOfTheirOwn) {
  folder.write("run/deep/model.pt", "weights");

  checkpoint(folder / "run/deep/model.pt", 1);
  checkpoint(folder / "run", 2);

  EXPECT_TRUE(fs::exists(staged(0) / "model.pt"));
  EXPECT_TRUE(fs::exists(staged(1) / "deep/model.pt"));
  EXPECT_FALSE(fs::exists(staged(1) / "model.pt"));
  EXPECT_TRUE(fs::exists(folder / "run/deep/model.pt"));
}

TEST_F(TaskClient, ValuesComeBackInTheNextAttempt) {
  EXPECT_TRUE(last_values().is_null());
  checkpoint_values({{"epoch", 3}});

  set("JQ_CHECKPOINT", staged(0));

  EXPECT_EQ(last_values()["epoch"].as<int>(), 3);
}

TEST_F(TaskClient, AFailedSaveLeavesNothing) {
  EXPECT_THROW(checkpoint(folder / "missing"), fs::filesystem_error);

  EXPECT_TRUE(events().empty());
  EXPECT_TRUE(fs::is_empty(folder / "staging"));
}

TEST_F(TaskClient, AFolderThatHoldsTheStorageIsNotCopiedIntoItself) {
  EXPECT_THAT([&] { checkpoint(folder / "."); },
              ThrowsMessage<std::runtime_error>(HasSubstr("it holds the queue's storage")));

  EXPECT_TRUE(fs::is_empty(folder / "staging"));
}

TEST_F(TaskClient, WritesNothingOutsideATask) {
  set("JQ_EVENTS", "");

  report({{"loss", 1}});
  checkpoint_values({{"epoch", 3}});

  EXPECT_TRUE(fs::is_empty(folder / "."));
}

TEST_F(TaskClient, ReadsParametersByType) {
  set("JQ_PARAMS", R"({"lr": 1, "model": "cnn"})");

  EXPECT_EQ(param("lr", 0.5), 1.0);
  EXPECT_EQ(param("model", "mlp"), "cnn");
  EXPECT_EQ(param("epochs", 3), 3);
  EXPECT_THAT([] { return param("model", 1); },
              ThrowsMessage<std::runtime_error>(HasSubstr("parameter 'model': expected a whole")));
}

TEST_F(TaskClient, ASignalStopsTheTaskWithoutClaimingSuccess) {
  catch_stop();
  ASSERT_FALSE(stop_requested());

  ASSERT_EQ(std::raise(SIGTERM), 0);

  EXPECT_TRUE(stop_requested());
  EXPECT_EQ(stop_exit_code(), 143);
}

}  // namespace
}  // namespace jobq::task
