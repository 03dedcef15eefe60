#include "clients/top/keys.hpp"

#include <gmock/gmock.h>

namespace jobq::top {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using enum Key::Kind;

TEST(KeyDecoder, ReadsKeysThatComeTogether) {
  EXPECT_THAT(KeyDecoder().decode("j\x1b[A\x1bOB学\r\x1b\x1b[6~\x1b"),
              ElementsAre(Key{character, "j"}, Key{up}, Key{down}, Key{character, "学"}, Key{enter},
                          Key{escape}, Key{page_down}, Key{escape}));
}

TEST(KeyDecoder, WaitsForTheRestOfAKey) {
  KeyDecoder decoder;
  EXPECT_THAT(decoder.decode("\x1b[5"), IsEmpty());
  EXPECT_THAT(decoder.decode("~\xc3"), ElementsAre(Key{page_up}));
  EXPECT_THAT(decoder.decode("\xa9"), ElementsAre(Key{character, "é"}));
}

TEST(KeyDecoder, DropsUnknownSequencesAndStrayBytesWhole) {
  EXPECT_THAT(KeyDecoder().decode("\x1b[?1;2c\x1bOP\x01\xff\xe5q"),
              ElementsAre(Key{character, "q"}));
}

TEST(KeyDecoder, TellsWhatWasPastedFromWhatWasTyped) {
  KeyDecoder decoder;
  EXPECT_THAT(decoder.decode("\x1b[200~c\ry\x1b"), ElementsAre(Key{pasted, "c"}, Key{pasted, "y"}));
  EXPECT_THAT(decoder.decode("[201~q"), ElementsAre(Key{character, "q"}));
}

}  // namespace
}  // namespace jobq::top
