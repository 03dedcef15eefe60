#include "workers/host/standing_files.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <gmock/gmock.h>

#include "tests/support/fake_clock.hpp"
#include "tests/support/scratch_folder.hpp"

namespace jobq::workers {
namespace {

using namespace std::chrono_literals;

class StandingFilesTest : public testing::Test {
 protected:
  StandingFilesTest() { fs::create_directory(locks); }

  ScratchFolder folder;
  fs::path locks = folder / "locks";
  FakeClock clock;
  StandingFiles reader{locks, clock};
};

TEST_F(StandingFilesTest, OthersReadTheLatestEvenAfterTheFolderWasCleaned) {
  StandingFiles writer(locks, clock);
  writer.publish({"0"}, {"0"});
  fs::remove(locks / writer.own().worker);
  writer.publish({"0", "1", "2"}, {"3", "4"});
  writer.publish({}, {"3"});

  const std::vector<Standing> others = reader.others();
  ASSERT_EQ(others.size(), 1);
  EXPECT_TRUE(others[0].is_current(clock.now()));
  EXPECT_EQ(others[0].user, ::geteuid());
  EXPECT_THAT(others[0].held, testing::IsEmpty());
  EXPECT_THAT(others[0].wanted, testing::ElementsAre("3"));
}

TEST_F(StandingFilesTest, AUsersNextWorkerInheritsTheUseAndRemovesTheFile) {
  {
    StandingFiles ended(locks, clock);
    ended.publish({"0", "1"}, {});
    clock.advance(1h);
    ended.publish({}, {});
  }
  EXPECT_FALSE(reader.others().at(0).is_alive);
  clock.advance(1h);
  StandingFiles next(locks, clock);
  next.publish({}, {"0"});
  ASSERT_EQ(reader.others().size(), 1);
  EXPECT_DOUBLE_EQ(reader.others()[0].inherited_use, 0.5);
}

TEST_F(StandingFilesTest, OnlyAPlainFileWithPossibleNumbersIsRead) {
  const std::string good = "1 0 0\n\n0\n";
  folder.write("elsewhere", good);
  fs::create_symlink(folder / "elsewhere", locks / "link.standing");
  fs::create_hard_link(folder / "elsewhere", locks / "twin.standing");
  fs::create_directory(locks / "folder.standing");
  ASSERT_EQ(::mkfifo((locks / "pipe.standing").c_str(), 0666), 0);
  for (const char* text : {"", "1 0 0\n", "1 nan 0\n\n0\n", "1 -1 0\n\n0\n", "1 0 1e308\n\n0\n",
                           "-9223372036854775808 0 0\n\n0\n"}) {
    write_file(locks / (random_name() + ".standing"), text);
  }
  write_file(locks / "huge.standing", "1 0 0\n");
  fs::resize_file(locks / "huge.standing", std::uintmax_t{1} << 36);
  write_file(locks / "good.standing", good);

  EXPECT_THAT(reader.others(),
              testing::ElementsAre(testing::Field(&Standing::worker, "good.standing")));
}

}  // namespace
}  // namespace jobq::workers
