#include "queue/serve/exchange_handler.hpp"

#include <utility>

#include "base/disk_space.hpp"
#include "base/quiet_thread.hpp"
#include "queue/serve/validation.hpp"
#include "queue/storage/disk_trouble.hpp"
#include "queue/store/runs/data_claims.hpp"
#include "queue/store/runs/replies.hpp"

namespace jobq::serve {

ExchangeHandler::ExchangeHandler(store::Store& store, const store::Admission& admission,
                                 bool is_outdated)
    : store_(store),
      admission_(admission),
      is_outdated_(is_outdated),
      exchange_(store),
      janitor_(
          quiet_thread([this](const std::stop_token& stop) { empty_trash_when_asked(stop); })) {
  has_trash_.raise();  // An earlier pipe may have ended before it was done.
}

protocol::Message ExchangeHandler::answer(protocol::Message message) {
  if (auto* hello = std::get_if<protocol::Hello>(&message)) {
    validate(*hello, admission_);
    return protocol::Joined{.worker = exchange_.join(*hello, admission_.machine)};
  }
  if (auto* request = std::get_if<protocol::Request>(&message)) {
    return exchange(std::move(*request));
  }
  throw protocol::PipeError("the other end said something that is no exchange");
}

protocol::Reply ExchangeHandler::exchange(protocol::Request request) {
  if (store_.database().has_moved() || !store::speaks_for(store_, admission_, request.worker)) {
    return {.refused = true};
  }
  validate(request, admission_, store_);
  if (is_outdated_) {
    store::mark_as_outdated(store_, request.worker);
  }
  const storage::Storage storage = store_.storage();
  if (const std::string trouble = storage::disk_trouble(storage, store_.paths().local());
      trouble.empty()) {
    keep_reserve(store_.paths().reserve());
  } else if (request.paused.empty()) {
    request.paused = "on the queue's host, " + trouble;
  }

  if (std::optional<protocol::Reply> unchanged = store::answer_without_writing(store_, request)) {
    return std::move(*unchanged);
  }
  protocol::Reply reply = exchange_.exchange(request);
  if (std::exchange(reply.has_trash, false)) {
    has_trash_.raise();
  }
  // Every task that has started has an output folder, and an empty one is never sent.
  if (!reply.starts.empty() && store::has_own_storage(store_, request.worker)) {
    for (const protocol::Start& start : reply.starts) {
      std::error_code made_on_delivery;
      fs::create_directory(storage.resolve(storage::Storage::output(start.id.task)),
                           made_on_delivery);
    }
  }
  return reply;
}

void ExchangeHandler::empty_trash_when_asked(const std::stop_token& stop) const {
  const std::stop_callback wake(stop, [this] { has_trash_.raise(); });
  for (bool is_last = false; !is_last;) {
    if (!has_trash_.await(std::chrono::hours(1))) {
      continue;
    }
    has_trash_.lower();
    is_last = stop.stop_requested();
    try {
      if (fs::exists(store_.paths().database())) {  // Opening it would make a new one.
        store::Store own_connection(store_.paths(), {.limit = std::chrono::seconds(1)});
        store::empty_trash(own_connection);
      }
    } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): it stays listed.
    }
  }
}

}  // namespace jobq::serve
