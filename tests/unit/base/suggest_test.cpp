#include "base/suggest.hpp"

#include <gtest/gtest.h>

#include "base/text.hpp"

namespace jobq {
namespace {

const std::vector<std::string> names = {"lr", "epochs", "batch_size", "seed", "steps"};

TEST(Suggest, FindsTheNameBehindASlip) {
  EXPECT_EQ(nearest_name("epoch", names), "epochs");
  EXPECT_EQ(nearest_name("sede", names), "seed");
  EXPECT_EQ(nearest_name("rl", names), "lr");
  EXPECT_EQ(nearest_name("BATCH-SIZE", names), "batch_size");
  EXPECT_EQ(nearest_name("batch", names), "batch_size");
  EXPECT_EQ(did_you_mean("step", names, "--"), "; did you mean '--steps'?");
}

TEST(Suggest, OffersNothingForAnUnrelatedWord) {
  for (const char* word : {"", "x", "momentum", "se"}) {
    EXPECT_EQ(did_you_mean(word, names), "") << word;
  }
}

TEST(Quote, KeepsTextFromActingOnATerminal) {
  EXPECT_EQ(quote("größe\x1b[2J\xff\xc2\x9b"), R"('größe\x1b[2J\xff\xc2\x9b')");
  EXPECT_EQ(quote(std::string(5000, 'a')), "'" + std::string(199, 'a') + "...'");
}

}  // namespace
}  // namespace jobq
