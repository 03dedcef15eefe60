#include "jobs/ml/data/dataset.hpp"

#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "jobs/ml/data/objective.hpp"
#include "jobs/ml/data/random.hpp"
#include "jobs/ml/error.hpp"
#include "jobs/ml/formats/gzip.hpp"
#include "jobs/ml/formats/idx.hpp"
#include "tests/support/refusal.hpp"
#include "tests/support/scratch_folder.hpp"

namespace jobq::ml {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::UnorderedElementsAre;

std::string idx(char type, const std::vector<char>& shape, const std::string& data) {
  std::string bytes = {0, 0, type, static_cast<char>(shape.size())};
  for (const char size : shape) {
    bytes += {0, 0, 0, size};
  }
  return bytes + data;
}

Dataset with_targets(const std::vector<float>& targets) {
  return {.train = {.targets = targets}, .test = {.targets = targets}};
}

TEST(Idx, DecodesEveryType) {
  EXPECT_THAT(parse_idx(idx(0x08, {1}, "\xFE")).to_floats(), ElementsAre(254));
  EXPECT_THAT(parse_idx(idx(0x09, {1}, "\xFE")).to_floats(), ElementsAre(-2));
  EXPECT_THAT(parse_idx(idx(0x0B, {1}, "\xFF\x00"s)).to_floats(), ElementsAre(-256));
  EXPECT_THAT(parse_idx(idx(0x0C, {1}, "\x00\x01\x00\x02"s)).to_floats(), ElementsAre(65538));
  EXPECT_THAT(parse_idx(idx(0x0D, {1}, "\x3F\xC0\0\0"s)).to_floats(), ElementsAre(1.5));
  EXPECT_THAT(parse_idx(idx(0x0E, {1}, "\xC0\x04\0\0\0\0\0\0"s)).to_floats(), ElementsAre(-2.5));
}

TEST(Idx, AFileCutOffAnywhereIsRefused) {
  const std::string whole = idx(0x08, {2, 2, 2}, "12345678");
  for (std::size_t length = 0; length < whole.size(); ++length) {
    EXPECT_THAT(refusal_as<ml::Error>([&] { parse_idx(whole.substr(0, length)); }),
                HasSubstr("it is cut off"));
  }
  EXPECT_THAT(refusal_as<ml::Error>([&] { parse_idx(whole + "9"); }), HasSubstr("it is too long"));
}

TEST(Idx, AShapeThatOverflowsIsRefused) {
  EXPECT_THAT(refusal_as<ml::Error>([] { parse_idx("\0\0\x08\x03"s + std::string(12, '\xFF')); }),
              HasSubstr("impossible size"));
}

TEST(ReadUnpacked, RefusesAFilePastItsLimit) {
  const ScratchFolder folder;
  folder.write("five", "12345");
  EXPECT_EQ(read_unpacked(folder / "five", 5), "12345");
  EXPECT_THAT(refusal_as<ml::Error>([&] { read_unpacked(folder / "five", 4); }),
              HasSubstr("limit of 4 bytes"));
}

TEST(IdxFolder, IsFoundUnderTheNamesThatCopiesHave) {
  const ScratchFolder folder;
  folder.write("raw/train-images.idx3-ubyte", idx(0x08, {2, 1, 2}, "abcd"));
  folder.write("raw/train-labels.idx1-ubyte", idx(0x08, {2}, "\1\2"));
  folder.write("raw/emnist-test-images-idx3-ubyte", idx(0x08, {1, 1, 2}, "ef"));
  folder.write("raw/emnist-test-labels-idx1-ubyte", idx(0x08, {1}, "\3"));

  const Dataset data = load_dataset({.source = folder / "."});

  EXPECT_THAT(data.train.shape, ElementsAre(1, 1, 2));
  EXPECT_EQ(data.train.pixels.view(), "abcd");
  EXPECT_THAT(data.train.targets, ElementsAre(1, 2));
  EXPECT_EQ(data.test.pixels.view(), "ef");
}

TEST(IdxFolder, NeedsOneLabelForEachImage) {
  const ScratchFolder folder;
  const auto load = [&] { load_dataset({.source = folder / "."}); };
  EXPECT_THAT(refusal_as<ml::Error>(load), HasSubstr("has no IDX files"));
  folder.write("train-images-idx3-ubyte", idx(0x08, {2, 1, 2}, "abcd"));
  EXPECT_THAT(refusal_as<ml::Error>(load), HasSubstr("has no file of labels"));
  folder.write("train-labels-idx1-ubyte", idx(0x08, {1}, "\1"));
  EXPECT_THAT(refusal_as<ml::Error>(load), HasSubstr("2 images need one label each"));
}

TEST(Holdout, PutsEachRowInExactlyOnePart) {
  const ScratchFolder folder;
  folder.write("t.csv", "x,y\n1,10\n2,20\n3,30\n4,40\n5,50\n");

  Dataset data = load_dataset({.source = folder / "t.csv", .csv = {.target = "y"}, .holdout = 0.2});

  ASSERT_EQ(data.test.size(), 1);
  EXPECT_EQ(data.test.targets[0], 10 * data.test.values[0]);
  data.train.targets.push_back(data.test.targets[0]);
  EXPECT_THAT(data.train.targets, UnorderedElementsAre(10, 20, 30, 40, 50));
}

// Old checkpoints rely on it: another order would resume differently and test on training rows.
TEST(Holdout, AndEveryOtherOrderStayTheSameForEver) {
  EXPECT_THAT(shuffled_rows(8, derive_seed(0, Stream::holdout)),
              ElementsAre(7, 1, 4, 6, 2, 0, 5, 3));
}

TEST(Validation, AndTheShardsOfClientsShareNoImage) {
  const ScratchFolder folder;
  for (const std::string part : {"train", "t10k"}) {
    folder.write(part + "-images-idx3-ubyte", idx(0x08, {5, 1, 1}, "\1\2\3\4\5"));
    folder.write(part + "-labels-idx1-ubyte", idx(0x08, {5}, "\1\2\3\4\5"));
  }
  const DataSpec spec{.source = folder / ".", .validation = 0.4};
  const auto all_rows = [](const auto& targets) { return row_numbers(std::ssize(targets)); };

  const Dataset data = load_dataset(spec);
  const Examples shard = load_training_rows(spec, all_rows).train;

  const Examples held = data.validation.subset(row_numbers(2));
  const Examples train = data.train.subset(row_numbers(3));
  EXPECT_THAT(held.pixels.view(), ElementsAre(held.targets[0], held.targets[1]));
  EXPECT_EQ(shard.pixels.view(), train.pixels.view());
  EXPECT_THAT(concat(held.pixels.view(), shard.pixels.view()), UnorderedElementsAre(1, 2, 3, 4, 5));
}

TEST(Table, IsEncodedByItsTrainingRowsAlone) {
  const ScratchFolder folder;
  // The test set is the second and the last of these rows.
  folder.write("t.csv", "c,x,y\nb,1,0\nz,,0\na,2,0\nb,,0\n,9,0\na,1,0\nb,3,0\nz,99,0\n");

  const Dataset data =
      load_dataset({.source = folder / "t.csv", .csv = {.target = "y"}, .holdout = 0.25});

  EXPECT_THAT(data.encoding.categories.at("c"), ElementsAre("a", "b"));
  EXPECT_THAT(data.train.values, ElementsAre(1, 0, 1, 2, 1, 0, 2, 0, 1, 9, 0, 0, 1, 1, 0, 3, 0, 1));
  EXPECT_THAT(data.test.values, ElementsAre(2, 0, 0, 99, 0, 0));
  EXPECT_THAT(data.test.numbers, ElementsAre(3, 9));
}

TEST(Objective, RepeatedWholeNumbersFromZeroOrOneAreClasses) {
  const auto choose = [](const std::vector<float>& targets) {
    return choose_objective(with_targets(targets), {}, {});
  };
  EXPECT_EQ(choose({0, 1, 2, 0, 1, 2}).outputs, 3);
  EXPECT_EQ(choose({1, 2, 1, 2}).loss, Loss::cross_entropy);
  EXPECT_EQ(choose({0, 1, 2, 3, 4, 5}).loss, Loss::mse);
  EXPECT_EQ(choose({1, 4, 1, 4}).loss, Loss::mse);
  EXPECT_EQ(choose({0, 0.5, 0, 0.5}).loss, Loss::mse);
}

TEST(Objective, TargetsMustSuitTheLoss) {
  const Dataset data = with_targets({0, 2});
  EXPECT_THAT(refusal_as<ml::Error>([&] { choose_objective(data, Loss::bce, {}); }),
              HasSubstr("from 0 to 2"));
  EXPECT_THAT(refusal_as<ml::Error>([&] { choose_objective(data, {}, 2); }),
              HasSubstr("has only 2 outputs"));
  EXPECT_THAT(refusal_as<ml::Error>(
                  [] { choose_objective(with_targets({-1, 1}), Loss::cross_entropy, {}); }),
              HasSubstr("a target is -1"));
}

}  // namespace
}  // namespace jobq::ml
