#include <gmock/gmock.h>

#include "base/errors.hpp"
#include "base/processes.hpp"
#include "queue/storage/log_file.hpp"
#include "queue/storage/queue_owner.hpp"
#include "tests/support/refusal.hpp"
#include "tests/support/scratch_folder.hpp"

namespace jobq::storage {
namespace {

using testing::HasSubstr;

std::string read_all(LogReader& reader) {
  std::string text;
  for (LogReader::Chunk chunk = reader.read(); !chunk.bytes.empty(); chunk = reader.read()) {
    text += (chunk.dropped > 0 ? "[" + std::to_string(chunk.dropped) + "]" : "") + chunk.bytes;
  }
  return text;
}

TEST(LogFile, OverItsLimitKeepsTheStartAndTheEnd) {
  const ScratchFolder folder;
  LogWriter(folder / "logs/1.log", 8).write("abcdefghijklmnopq");

  LogReader reader(folder / "logs/1.log");

  EXPECT_EQ(read_all(reader), "abcd[10]opq");
}

TEST(LogFile, AFollowerThatKeepsUpMissesNothing) {
  const ScratchFolder folder;
  LogWriter writer(folder / "logs/1.log", 8);
  LogReader reader(folder / "logs/1.log");
  std::string seen = read_all(reader);

  for (const char* piece : {"abc", "def", "ghi", "jkl", "mno"}) {
    writer.write(piece);
    seen += read_all(reader);
  }

  EXPECT_EQ(seen, "abcdefghijklmno");
}

TEST(Processes, AReusedPidIsNotALiveWorker) {
  ProcessIdentity earlier = own_identity();
  EXPECT_FALSE(is_known_dead(earlier));

  --earlier.start_time;

  EXPECT_TRUE(is_known_dead(earlier));
}

TEST(Processes, ARebootProvesDeathOnlyOnTheSameMachine) {
  ProcessIdentity process = own_identity();
  process.boot_id = "another boot";
  EXPECT_TRUE(is_known_dead(process));

  process.machine = "another machine";
  EXPECT_FALSE(is_known_dead(process));
}

TEST(Processes, AProcessInAnotherContainerMayBeAlive) {
  ProcessIdentity process = own_identity();
  ++process.pid_namespace;
  --process.start_time;

  EXPECT_FALSE(is_known_dead(process));
}

TEST(QueueOwner, OnlyTheFirstHostMayOpenAQueueOnANetworkDisk) {
  const ScratchFolder folder;
  const QueuePaths paths(folder / "queue.db");
  require_ownership(paths, "lab1", true);
  require_ownership(paths, "lab1", true);

  EXPECT_THAT(refusal_as<UsageError>([&] { require_ownership(paths, "lab2", true); }),
              HasSubstr("Use the address ssh://lab1/"));
  EXPECT_THAT(refusal_as<UsageError>([&] { require_ownership(paths, "server", false); }),
              HasSubstr("Use the address ssh://lab1/"));
}

TEST(QueueOwner, AFileServerKeepsItsOwnQueueUnderAnyName) {
  const ScratchFolder folder;
  const QueuePaths paths(folder / "queue.db");
  fs::create_directory(paths.local());
  for (const std::string name : {"server", "renamed"}) {
    require_ownership(paths, name, false);
    mark_as_on_own_disk(paths, name);
    EXPECT_THAT(refusal_as<UsageError>([&] { require_ownership(paths, "lab1", true); }),
                HasSubstr("Use the address ssh://" + name + "/"));
  }
}

TEST(QueuePaths, TheOptionBeatsTheVariableWhichBeatsTheDefault) {
  Environment environment{{"HOME", "/nowhere/me"}, {"XDG_STATE_HOME", "relative"}};
  const auto chosen = [&](const char* option) {
    return QueuePaths::choose(option, environment).database();
  };
  EXPECT_EQ(chosen(""), "/nowhere/me/.local/state/jobq/queue.db");
  environment["XDG_STATE_HOME"] = "/nowhere/state";
  EXPECT_EQ(chosen(""), "/nowhere/state/jobq/queue.db");
  environment["JQ_QUEUE"] = "/nowhere/variable.db";
  EXPECT_EQ(chosen(""), "/nowhere/variable.db");
  EXPECT_EQ(chosen("/nowhere/option.db"), "/nowhere/option.db");
}

}  // namespace
}  // namespace jobq::storage
