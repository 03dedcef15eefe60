// Sound files are checked against PyTorch itself in tests/e2e; these are the unsound ones.
#include <random>
#include <string>

#include <gmock/gmock.h>

#include "jobs/ml/error.hpp"
#include "jobs/ml/formats/safetensors.hpp"
#include "jobs/ml/formats/state_dict.hpp"
#include "tests/support/refusal.hpp"

namespace jobq::ml {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;

std::string text(const std::string& value) {
  return std::string{'X', static_cast<char>(value.size()), 0, 0, 0} + value;
}

/// {"w": a float tensor}; the arguments are pickled integers.
std::string pickled(const std::string& offset, const std::string& shape,
                    const std::string& strides) {
  return "\x80\x02}" + text("w") + "ctorch._utils\n_rebuild_tensor_v2\n((" + text("storage") +
         "ctorch\nFloatStorage\n" + text("0") + text("cpu") + "K\x06tQ" + offset + "(" + shape +
         "t(" + strides + "t\x89}tRs.";
}

std::string safetensors(const std::string& header, std::size_t data_bytes) {
  return static_cast<char>(header.size()) + std::string(7, '\0') + header +
         std::string(data_bytes, 'x');
}

/// How many copies, each with a few bytes changed, were refused. Anything but an Error escapes.
template <typename Parse>
int refused_mutations(const std::string& sound, const Parse& parse) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): failures must repeat
  int refused = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string bytes = sound;
    for (int change = 0; change <= round % 3; ++change) {
      bytes[random() % bytes.size()] = static_cast<char>(random());
    }
    try {
      parse(bytes);
    } catch (const Error&) {
      ++refused;
    }
  }
  return refused;
}

TEST(StateDict, SaysHowFarAViewReaches) {
  const auto tensors = parse_state_dict(pickled("K\x01", "K\x02K\x03", "K\x01K\x0A"));
  ASSERT_EQ(tensors.size(), 1);
  EXPECT_THAT(tensors[0].shape, ElementsAre(2, 3));
  EXPECT_EQ(tensors[0].bytes_needed, 4 * (1 + 1 + 2 * 10 + 1));
}

TEST(StateDict, RefusesNegativeAndOverflowingViews) {
  const std::string minus_one = "J\xFF\xFF\xFF\xFF";
  const std::string huge = "\x8A\x08\0\0\0\0\0\0\0\x40"s;
  for (const std::string& bytes :
       {pickled(minus_one, "K\x02", "K\x01"), pickled("K\x01", minus_one, "K\x01"),
        pickled("K\x01", "K\x02", minus_one), pickled("K\x01", "K\x05", huge),
        pickled(huge, "K\x02", "K\x01"), pickled("K\x01", huge + huge, "K\0K\0"s)}) {
    EXPECT_THAT(refusal_as<ml::Error>([&] { parse_state_dict(bytes); }),
                HasSubstr("impossible size"));
  }
}

TEST(StateDict, SurvivesADictThatHoldsItselfAndDeepNesting) {
  EXPECT_THAT(refusal_as<ml::Error>([] { parse_state_dict("}q\x01" + text("model") + "h\x01s."); }),
              HasSubstr("'model' is not a plain tensor"));
  EXPECT_THAT(
      refusal_as<ml::Error>([] { parse_state_dict("N" + std::string(500'000, '\x85') + "."); }),
      HasSubstr("in place of a state dict"));
  EXPECT_THAT(refusal_as<ml::Error>([] { parse_state_dict(std::string(3'000'000, 'N')); }),
              HasSubstr("more than the limit"));
}

TEST(StateDict, DamageGivesAnErrorAndNeverACrash) {
  EXPECT_GT(refused_mutations(pickled("K\x01", "K\x02", "K\x01"), parse_state_dict), 2000);
}

TEST(Safetensors, RangesMustFitTheirShapesAndCoverTheData) {
  const auto refusal_of = [](const std::string& shape, const std::string& range, std::size_t size) {
    const std::string header = R"({"a":{"dtype":"U8","shape":[4],"data_offsets":[0,4]},)"
                               R"("b":{"dtype":"F32","shape":)" +
                               shape + R"(,"data_offsets":)" + range + "}}";
    return refusal_as<ml::Error>([&] { parse_safetensors(safetensors(header, size)); });
  };
  EXPECT_EQ(refusal_of("[2]", "[4,12]", 12), "(it was accepted)");
  EXPECT_THAT(refusal_of("[2]", "[4,12]", 11), HasSubstr("it is cut off"));
  EXPECT_THAT(refusal_of("[2]", "[4,12]", 13), HasSubstr("belong to no tensor"));
  EXPECT_THAT(refusal_of("[3]", "[4,12]", 12), HasSubstr("needs 12 bytes"));
  EXPECT_THAT(refusal_of("[2]", "[2,10]", 10), HasSubstr("overlaps"));
  EXPECT_THAT(refusal_of("[-2]", "[4,12]", 12), HasSubstr("no list of sizes"));
  EXPECT_THAT(refusal_of("[4611686018427387904]", "[4,4]", 4), HasSubstr("impossible size"));
}

TEST(Safetensors, DamageGivesAnErrorAndNeverACrash) {
  const std::string sound =
      safetensors(R"({"a":{"dtype":"F32","shape":[1],"data_offsets":[0,4]}})", 4);
  EXPECT_GT(refused_mutations(sound, parse_safetensors), 2000);
}

}  // namespace
}  // namespace jobq::ml
