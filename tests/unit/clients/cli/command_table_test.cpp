#include "clients/cli/command_table.hpp"

#include <set>

#include <gmock/gmock.h>

#include "base/command_line/parse.hpp"
#include "clients/cli/completion/completions.hpp"

namespace jobq::cli {
namespace {

using testing::ElementsAre;
using Words = std::vector<std::string>;

Completions completions_of(const Words& words) {
  return complete(words, {{"JQ_QUEUE", "/nonexistent/queue.db"}});
}

Words offered(const Words& words) {
  Words texts;
  for (const Completions::Word& word : completions_of(words).words) {
    texts.push_back(word.text);
  }
  return texts;
}

TEST(CommandTable, EveryCommandHasItsOwnNameAnExampleAndOptionsThatDoNotClash) {
  const Words names = command_names();
  EXPECT_EQ(std::set(names.begin(), names.end()).size(), names.size());
  for (const std::string& name : names) {
    const Syntax& syntax = require_command(name).syntax;
    EXPECT_FALSE(syntax.examples.empty()) << name;
    EXPECT_EQ(parse_arguments(syntax, Words{"--queue", "q.db", "--help"}).text("queue"), "q.db");
  }
}

TEST(Completions, OfferCommandsOptionsAndTheirValues) {
  EXPECT_THAT(offered({"ca"}), ElementsAre("cancel"));
  EXPECT_THAT(offered({"--queue", "q.db", "help", "wh"}), ElementsAre("why"));
  EXPECT_THAT(offered({"retry", "7", "--f"}), ElementsAre("--fresh"));
  EXPECT_THAT(offered({"list", "--state", "r"}), ElementsAre("ready", "running"));
}

TEST(Completions, LeaveFilesCommandsAndTheOtherJqToTheShell) {
  EXPECT_EQ(completions_of({"--queue", ""}).kind, "files");
  EXPECT_EQ(completions_of({"init", "--storage", ""}).kind, "folders");
  EXPECT_EQ(completions_of({"enqueue", "python", "--gr"}).kind, "files");
  EXPECT_EQ(completions_of({".name", ""}).kind, "files");
}

}  // namespace
}  // namespace jobq::cli
