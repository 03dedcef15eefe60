#include <cmath>
#include <random>

#include <gmock/gmock.h>

#include "queue/protocol/conversation.hpp"
#include "tests/support/refusal.hpp"
#include "tests/unit/queue/serve/joined_sockets.hpp"

namespace jobq::serve {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

TEST(Channel, SkipsABannerAndCarriesAnyBytes) {
  const JoinedSockets sockets;
  sockets.far.write("Welcome to gpu1!\n\x01jobq pi\n" + std::string(9000, '*'));
  const auto near = channel_on(sockets.near);
  const auto far = channel_on(sockets.far);
  const std::string payload(protocol::Channel::largest_payload, '\xff');

  const std::jthread sender([&] {
    far->send(std::string("a\0b", 3), payload);
    far->send("second");
  });

  const protocol::Frame first = near->receive();
  EXPECT_EQ(first.message, std::string("a\0b", 3));
  EXPECT_TRUE(first.payload == payload);
  EXPECT_EQ(near->receive().message, "second");
}

TEST(Channel, GivesUpOnSilence) {
  const JoinedSockets sockets;
  EXPECT_THAT(refusal_as<protocol::PipeError>([&] { channel_on(sockets.near, 50ms)->receive(); }),
              HasSubstr("silent"));
}

TEST(Channel, PulsesWhileItsOwnerIsBusy) {
  const JoinedSockets sockets;
  const auto near = channel_on(sockets.near);
  const auto busy = channel_on(sockets.far, 6ms);
  // The opening mark, and then several pulses.
  for (std::array<char, 100> heard{};
       ::recv(sockets.near.descriptor(), heard.data(), heard.size(), MSG_PEEK) < 100;) {
    std::this_thread::sleep_for(1ms);
  }

  busy->send("at last");
  EXPECT_EQ(near->receive().message, "at last");
}

TEST(Channel, RefusesAFrameOverTheLimitWithoutWaitingForIt) {
  const JoinedSockets sockets;
  const auto near = channel_on(sockets.near);
  channel_on(sockets.far)->send("fine");
  sockets.far.write(std::string(8, '\xff'));

  EXPECT_EQ(near->receive().message, "fine");
  EXPECT_THAT(refusal_as<protocol::PipeError>([&] { near->receive(); }), HasSubstr("no message"));
}

TEST(Channel, HangingUpEndsAWaitOnAnotherThread) {
  const JoinedSockets sockets;
  const auto near = channel_on(sockets.near);
  const std::jthread other([&] { near->hang_up(); });
  EXPECT_THAT(refusal_as<protocol::PipeError>([&] { near->receive(); }), HasSubstr("given up"));
}

protocol::Request busy_request() {
  const TaskSpec child{
      .program = {.command = {"echo", "\xff"}},
      .dependencies = {{.on = "name"}, {.kind = DependencyKind::after_any, .on = 7}},
      .priority = -3,
      .policy = {.timeout = 5s},
      .retention = {.keep = 2, .best = Objective{"loss"}}};
  return {.worker = 4,
          .sequence = 1LL << 40,
          .runs = {{.id = {.task = 1, .attempt = 2},
                    .events = {{.offset = 9,
                                .what = protocol::MetricsEvent{.metrics = {{"loss", NAN}}}}},
                    .end = protocol::RunEnd{.outcome = Outcome::spawned, .children = {child}}}}};
}

TEST(Messages, ComeBackAsTheyWent) {
  const protocol::Request sent = busy_request();
  const protocol::Request came =
      std::get<protocol::Request>(protocol::unpack_message(protocol::pack_message(sent)));

  EXPECT_EQ(came.sequence, sent.sequence);
  const protocol::RunReport& run = came.runs.at(0);
  EXPECT_EQ(run.pid, std::nullopt);
  EXPECT_TRUE(
      std::isnan(std::get<protocol::MetricsEvent>(run.events.at(0).what).metrics.at("loss")));
  EXPECT_EQ(run.end.value().outcome, Outcome::spawned);
  EXPECT_TRUE(run.end.value().children == sent.runs[0].end.value().children);
}

TEST(Messages, AnEmptyEnvironmentIsNotAMissingOne) {
  const protocol::Reply sent{.starts = {{.environment = Environment()}, {}}};
  const protocol::Reply came =
      std::get<protocol::Reply>(protocol::unpack_message(protocol::pack_message(sent)));
  EXPECT_TRUE(came.starts.at(0).environment.has_value());
  EXPECT_FALSE(came.starts.at(1).environment.has_value());
}

TEST(Messages, AMemberFromALaterReleaseIsSkipped) {
  std::string bytes = protocol::pack_message(protocol::Refusal{.reason = "why", .is_final = true});
  bytes.replace(bytes.find("is_final"), 8, "is_novel");
  const protocol::Refusal came = std::get<protocol::Refusal>(protocol::unpack_message(bytes));
  EXPECT_EQ(came.reason, "why");
  EXPECT_FALSE(came.is_final);
}

TEST(Messages, ANumberTooLargeForItsMemberIsRefusedAndNotCutDown) {
  // Members go by name, so a number of 64 bits can be moved to one of 32.
  const auto greeting_with_protocol = [](std::int64_t number) {
    std::string bytes = protocol::pack_message(protocol::LogSize{.size = number});
    bytes[1] = static_cast<char>(protocol::Message(protocol::Greeting()).index());
    return bytes.replace(bytes.find("size") - 1, 5, "\xA8protocol");
  };
  EXPECT_EQ(std::get<protocol::Greeting>(protocol::unpack_message(greeting_with_protocol(-70'000)))
                .protocol,
            -70'000);
  EXPECT_THROW(protocol::unpack_message(greeting_with_protocol((1L << 32) + 1)),
               protocol::PipeError);
  EXPECT_THROW(protocol::unpack_message(greeting_with_protocol(-(1L << 32))), protocol::PipeError);
}

TEST(Messages, DamageIsRefusedOrReadButNeverCrashes) {
  EXPECT_THROW(protocol::unpack_message(std::string(1'000'000, '\x91')), protocol::PipeError);
  const std::string whole = protocol::pack_message(busy_request());
  std::mt19937 random(1);  // NOLINT(*-msc51-cpp, *-random-generator-seed): a failure must repeat.
  int refused = 0;
  for (int round = 0; round < 2000; ++round) {
    std::string bytes = whole;
    bytes[random() % bytes.size()] = static_cast<char>(random());
    refused +=
        refusal_as<protocol::PipeError>([&] { protocol::unpack_message(bytes); }).starts_with("the")
            ? 1
            : 0;
  }
  EXPECT_GT(refused, 100);
}

}  // namespace
}  // namespace jobq::serve
