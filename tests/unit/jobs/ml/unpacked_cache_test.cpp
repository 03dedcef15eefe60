#include "jobs/ml/data/unpacked_cache.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <future>
#include <string>
#include <thread>
#include <vector>

#include <gmock/gmock.h>

#include "base/file.hpp"
#include "jobs/ml/error.hpp"
#include "tests/support/refusal.hpp"
#include "tests/support/scratch_folder.hpp"

namespace jobq::ml {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

const std::string gzipped_hello =
    "\x1F\x8B\x08\0\0\0\0\0\0\x03\xCB\x48\xCD\xC9\xC9\x07\0\x86\xA6\x10\x36\x05\0\0\0"s;

class UnpackedCacheTest : public testing::Test {
 protected:
  void SetUp() override { folder.write("source", gzipped_hello); }

  std::string read(const std::string& name = "source") const {
    const std::optional<SharedBytes> bytes = cache.read(folder / name);
    return bytes ? std::string(bytes->view()) : "not cached";
  }

  std::vector<fs::path> copies() const {
    return {fs::directory_iterator(cache.folder), fs::directory_iterator()};
  }

  ScratchFolder folder;
  UnpackedCache cache{
      .folder = folder / "cache/unpacked", .smallest_source = 5, .settled_after = 0s};
};

TEST_F(UnpackedCacheTest, UnpacksOnceAndThenReadsItsPrivateCopy) {
  EXPECT_EQ(read(), "hello");

  const fs::path copy = copies().at(0);
  write_file(copy, "J" + read_file(copy).value().substr(1));

  EXPECT_EQ(read(), "Jello");
  EXPECT_EQ(fs::status(cache.folder).permissions(), fs::perms::owner_all);
}

TEST_F(UnpackedCacheTest, ACopyThatIsCutOffAnywhereIsMadeAgain) {
  read();
  const fs::path copy = copies().at(0);
  const std::string whole = read_file(copy).value();
  for (std::size_t length = 0; length < whole.size(); length += 7) {
    fs::resize_file(copy, length);
    EXPECT_EQ(read(), "hello");
    EXPECT_EQ(read_file(copy).value(), whole);
  }
}

TEST_F(UnpackedCacheTest, AChangedSourceIsNoticedAndThoseWhoHaveTheOldCopyKeepIt) {
  folder.write("source", "first");
  const fs::file_time_type time = fs::last_write_time(folder / "source");
  read();
  const SharedBytes mapped = cache.read(folder / "source").value();

  std::this_thread::sleep_for(20ms);  // Longer than a tick of the file system's clock.
  folder.write("source", "other");
  fs::last_write_time(folder / "source", time);

  EXPECT_EQ(read(), "other");
  EXPECT_EQ(mapped.view(), "first");
  EXPECT_THAT(copies(), SizeIs(1));
}

TEST_F(UnpackedCacheTest, LeavesOutWhatIsSmallOrHugeOrFresh) {
  folder.write("small", "1234");
  EXPECT_EQ(read("small"), "not cached");
  cache.settled_after = 1h;
  EXPECT_EQ(read(), "not cached");
  cache.settled_after = 0s;
  cache.capacity = gzipped_hello.size();
  EXPECT_EQ(read(), "not cached");
  EXPECT_THAT(copies(), IsEmpty());
}

TEST_F(UnpackedCacheTest, OlderCopiesMakeRoom) {
  cache.capacity = 2500;
  for (const std::string name : {"a", "b", "c"}) {
    folder.write(name, std::string(1000, name[0]));
    read(name);
    for (const fs::path& copy : copies()) {
      fs::last_write_time(copy, fs::last_write_time(copy) - 1min);
    }
  }
  std::string kept;
  for (const fs::path& copy : copies()) {
    kept += read_file(copy).value().front();
  }
  EXPECT_THAT(kept, testing::AnyOf("bc", "cb"));
}

TEST_F(UnpackedCacheTest, AFolderThatCannotBeMadeOrIsBusyIsPassedOver) {
  folder.write("cache", "a file in its way");
  EXPECT_EQ(read(), "not cached");

  fs::remove(folder / "cache");
  fs::create_directories(cache.folder);
  const int writer = ::open(cache.folder.c_str(), O_RDONLY);
  ::flock(writer, LOCK_EX);
  EXPECT_EQ(read(), "not cached");

  write_file(cache.folder / "partial", "left by one who was killed");
  ::close(writer);
  EXPECT_EQ(read(), "hello");
  EXPECT_THAT(copies(), SizeIs(1));
}

TEST_F(UnpackedCacheTest, ReadersThatRaceGetAllOfItOrNothing) {
  const std::string bytes(1 << 20, 'x');
  folder.write("source", bytes);
  std::vector<std::future<void>> readers(4);
  for (std::future<void>& reader : readers) {
    reader = std::async(std::launch::async, [&] {
      std::string found = read();
      for (; found == "not cached"; found = read()) {
        std::this_thread::yield();
      }
      EXPECT_TRUE(found == bytes);
    });
  }
  readers.clear();
  EXPECT_THAT(copies(), SizeIs(1));
}

TEST_F(UnpackedCacheTest, ADamagedSourceIsRefusedAndNotKept) {
  folder.write("source", gzipped_hello.substr(0, 14));
  EXPECT_THAT(refusal_as<ml::Error>([&] { read(); }), HasSubstr("its gzip data is cut off"));
  EXPECT_THAT(copies(), IsEmpty());
}

}  // namespace
}  // namespace jobq::ml
