#include "queue/serve/serve.hpp"

#include <format>

#include "base/installation.hpp"
#include "base/text.hpp"
#include "queue/serve/exchange_handler.hpp"
#include "queue/serve/file_handler.hpp"
#include "queue/serve/refusal.hpp"
#include "queue/storage/bell.hpp"

namespace jobq::serve {
namespace {

protocol::Greeting read_greeting(protocol::Channel& channel) {
  const protocol::Message message = protocol::unpack_message(channel.receive().message);
  const auto* greeting = std::get_if<protocol::Greeting>(&message);
  if (greeting == nullptr) {
    throw protocol::PipeError("the other end is not a jobq worker");
  }
  if (greeting->protocol > protocol::protocol_version) {
    throw UserError(std::format(
        "the worker is jobq {} with protocol {}, and the queue's host has jobq {} with protocol "
        "{}; upgrade jobq there",
        quote(greeting->version), greeting->protocol, jobq_version(), protocol::protocol_version));
  }
  return *greeting;
}

[[noreturn]] void serve_exchanges(protocol::Channel& channel, store::Store& store,
                                  const store::Admission& admission, bool is_outdated) {
  ExchangeHandler handler(store, admission, is_outdated);
  const storage::BellListener bell(store.paths().work_bell());
  // One ring is enough until the worker calls.
  for (bool has_rung = false;;) {
    const std::optional<protocol::Frame> frame =
        channel.receive_unless(has_rung ? -1 : bell.file().descriptor());
    has_rung = !frame;
    bell.clear();
    protocol::Message answer = protocol::Ring{};
    if (frame) {
      answer = answer_or_refuse(
          [&] { return handler.answer(protocol::unpack_message(frame->message)); });
    }
    if (auto* reply = std::get_if<protocol::Reply>(&answer); reply != nullptr && !bell.file()) {
      reply->call_again_in = std::min(reply->call_again_in, Millis(500));
    }
    channel.send(protocol::pack_message(answer));
  }
}

}  // namespace

void serve(protocol::Channel& channel, const storage::QueuePaths& queue,
           std::optional<MachineId> machine) {
  std::unique_ptr<store::Store> store;
  protocol::Greeting greeting;
  store::Admission admission;
  const protocol::Message welcome = answer_or_refuse([&] {
    greeting = read_greeting(channel);
    store =
        std::make_unique<store::Store>(queue, store::Patience{.limit = std::chrono::seconds(1)});
    admission = store::admit(*store, machine);
    return protocol::Welcome{
        .queue_id = store->id(),
        .storage_root = admission.is_rented ? "" : store->storage_root().string(),
        .pool = admission.pool,
        .copy_name = store->copy_name()};
  });
  channel.send(protocol::pack_message(welcome));
  if (const auto* refusal = std::get_if<protocol::Refusal>(&welcome)) {
    throw UserError(refusal->reason);
  }
  if (greeting.purpose == protocol::Purpose::exchanges) {
    serve_exchanges(channel, *store, admission, greeting.version.starts_with("0.1."));
  }
  for (FileHandler handler(channel, *store, admission);;) {
    handler.answer_next();
  }
}

}  // namespace jobq::serve
