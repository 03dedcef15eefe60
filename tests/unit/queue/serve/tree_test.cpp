#include <sys/stat.h>

#include <limits>

#include <gmock/gmock.h>

#include "base/errors.hpp"
#include "queue/protocol/tree_receiver.hpp"
#include "queue/protocol/tree_sender.hpp"
#include "tests/support/refusal.hpp"
#include "tests/support/scratch_folder.hpp"

namespace jobq::serve {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;
using Mode = protocol::TreeReceiver::Mode;

class TreeTest : public testing::Test {
 protected:
  protocol::TreeReceiver receiver_of(const protocol::Tree& tree, Mode mode) {
    return {to, folder / "aside", tree, mode};
  }

  /// Returns the bytes that travelled. It is cut off after `pieces`.
  std::int64_t copy(Mode mode, int pieces = std::numeric_limits<int>::max()) {
    const protocol::Tree tree =
        protocol::changes_between(mode == Mode::merge ? protocol::list_tree(to) : protocol::Tree(),
                                  protocol::list_tree(from));
    protocol::TreeReceiver receiver = receiver_of(tree, mode);
    protocol::TreeSender sender(from, tree, receiver.wants());
    std::int64_t carried = 0;
    for (; !sender.is_done() && pieces > 0; --pieces) {
      const auto [piece, bytes] = sender.next();
      receiver.take(piece, bytes);
      carried += std::ssize(bytes);
    }
    if (sender.is_done()) {
      receiver.finish();
    }
    return carried;
  }

  static std::string large() {
    std::string bytes;
    while (std::ssize(bytes) < 3 * protocol::piece_bytes) {
      bytes += std::to_string(bytes.size());
    }
    return bytes;
  }

  ScratchFolder folder;
  fs::path from = folder / "from";
  fs::path to = folder / "to";
};

TEST_F(TreeTest, CopiesEveryKindOfEntryButSpecialFiles) {
  folder.write("from/deep/er/weights", large());
  folder.write("from/empty", "");
  folder.write("from/odd \n\xff name", "x");
  folder.write("from/run.sh", "#!/bin/sh");
  fs::permissions(from / "run.sh", fs::perms::owner_exec, fs::perm_options::add);
  fs::create_directory(from / "hollow");
  fs::create_symlink("deep/er", from / "latest");
  ASSERT_EQ(::mkfifo((from / "fifo").c_str(), 0600), 0);

  copy(Mode::whole);

  EXPECT_EQ(protocol::list_tree(to).size(), 8);
  EXPECT_TRUE(protocol::list_tree(to) == protocol::list_tree(from));
  EXPECT_TRUE(read_file(to / "latest/weights") == large());
  EXPECT_FALSE(fs::exists(folder / "aside"));
}

TEST_F(TreeTest, GoesOnAfterACutAndShowsNothingBeforeTheEnd) {
  folder.write("from/a", "first");
  folder.write("from/b", large());

  const std::int64_t before_cut = copy(Mode::whole, 3);
  EXPECT_FALSE(fs::exists(to));
  const std::int64_t after_cut = copy(Mode::whole);

  EXPECT_EQ(before_cut, 5 + (2 * protocol::piece_bytes));
  EXPECT_EQ(before_cut + after_cut, 5 + large().size());
  EXPECT_TRUE(read_file(to / "b") == large());
}

TEST_F(TreeTest, ATornPartialCopyIsNoticedAndSentAgain) {
  folder.write("from/weights", large());
  copy(Mode::whole, 2);
  write_file(fs::directory_iterator(folder / "aside")->path(), std::string(1000, '\0'));

  EXPECT_THAT(refusal_as<std::runtime_error>([&] { copy(Mode::whole); }), HasSubstr("checksum"));
  EXPECT_FALSE(fs::exists(to));
  EXPECT_EQ(copy(Mode::whole), large().size());
  EXPECT_TRUE(read_file(to / "weights") == large());
}

class TreeUpdateTest : public TreeTest, public testing::WithParamInterface<Mode> {};
INSTANTIATE_TEST_SUITE_P(, TreeUpdateTest, testing::Values(Mode::merge, Mode::replace));

TEST_P(TreeUpdateTest, CarriesOnlyWhatChanged) {
  folder.write("from/dropped/inner", "x");
  folder.write("from/same", large());
  folder.write("from/edited", "old");
  folder.write("from/was-folder/inner", "x");
  folder.write("from/was-file", "x");
  copy(GetParam());
  fs::remove_all(from / "dropped");
  folder.write("from/edited", "newer");
  fs::remove_all(from / "was-folder");
  folder.write("from/was-folder", "1");
  fs::remove(from / "was-file");
  folder.write("from/was-file/inner", "2");

  EXPECT_EQ(copy(GetParam()), 7);
  EXPECT_TRUE(protocol::list_tree(to) == protocol::list_tree(from));
  EXPECT_THAT(receiver_of(protocol::list_tree(from), GetParam()).wants(), IsEmpty());
}

TEST_F(TreeTest, RefusesPathsThatLeaveTheFolder) {
  for (const char* path : {"../x", "/x", "a/../../x", "", ".", "a//b", "a/"}) {
    EXPECT_THAT(refusal_as<UserError>([&] { receiver_of({{.path = path}}, Mode::merge); }),
                HasSubstr("cannot be an entry"))
        << path;
  }
}

TEST_F(TreeTest, NeverWritesOrRemovesThroughALink) {
  folder.write("outside/precious", "keep");
  fs::create_directory(to);
  fs::create_symlink(folder / "outside", to / "old");
  const protocol::Tree tree{
      {.path = "old/precious", .kind = protocol::EntryKind::gone},
      {.path = "new", .kind = protocol::EntryKind::link, .link_target = folder / "outside"},
      {.path = "new/precious", .size = 4}};
  protocol::TreeReceiver receiver = receiver_of(tree, Mode::merge);

  receiver.take({.entry = 2, .checksum = protocol::Checksum().add("evil").result()}, "evil");
  receiver.finish();

  EXPECT_EQ(read_file(folder / "outside/precious"), "keep");
  EXPECT_EQ(read_file(to / "new/precious"), "evil");
}

TEST_F(TreeTest, NeverReadsThroughAFolderThatHasBecomeALink) {
  folder.write("outside/key", "secret");
  folder.write("from/keys/key", "public");
  protocol::TreeSender sender(from, protocol::list_tree(from), {{.entry = 1}});
  fs::remove_all(from / "keys");
  fs::create_symlink(folder / "outside", from / "keys");

  EXPECT_THAT(refusal_as<std::runtime_error>([&] { sender.next(); }), HasSubstr("symbolic links"));
}

TEST_F(TreeTest, TwoReceiversNeverShareAFolder) {
  folder.write("from/weights", "x");
  {
    const protocol::TreeReceiver cut_off = receiver_of(protocol::list_tree(from), Mode::whole);
    EXPECT_THAT(refusal_as<std::runtime_error>([&] { copy(Mode::whole); }), HasSubstr("earlier"));
  }
  EXPECT_EQ(copy(Mode::whole), 1);
}

TEST_F(TreeTest, RefusesMoreBytesThanWereAnnounced) {
  protocol::TreeReceiver receiver = receiver_of({{.path = "small", .size = 2}}, Mode::whole);
  EXPECT_THAT(refusal_as<UserError>([&] { receiver.take({}, "large"); }), HasSubstr("size"));
  EXPECT_THAT(refusal_as<UserError>([&] { receiver.finish(); }), HasSubstr("never came"));
}

}  // namespace
}  // namespace jobq::serve
