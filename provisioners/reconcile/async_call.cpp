#include "provisioners/reconcile/async_call.hpp"

#include <thread>
#include <utility>

#include "base/errors.hpp"
#include "provisioners/make_provisioner.hpp"

namespace jobq::provisioners {
namespace {

Answer ask(std::unique_ptr<Provisioner>& provisioner, const ProvisionerContext& context,
           const AsyncCall::Call& call) {
  try {
    if (!provisioner) {
      create_folders_durably(context.folder, 0700);
      provisioner = make_provisioner(context);
    }
    return call(*provisioner);
  } catch (const NoOfferError& error) {
    return {.failure = Answer::Failure::no_offer, .message = error.what()};
  } catch (const UserError& error) {
    return {.failure = Answer::Failure::refusal, .message = error.what()};
  } catch (const std::exception& error) {
    return {.failure = Answer::Failure::error, .message = error.what()};
  }
}

}  // namespace

void AsyncCall::start(const ProvisionerContext& context, Call call, Handler handler) {
  if (made_for_ != context.pool) {
    made_for_ = context.pool;
    provisioner_ = std::make_shared<std::unique_ptr<Provisioner>>();
  }
  std::promise<Answer> promise;
  const std::shared_future<Answer> answer = promise.get_future();
  std::thread([promise = std::move(promise), provisioner = provisioner_, context,
               call = std::move(call), wakeup = wakeup_]() mutable {
    promise.set_value(ask(*provisioner, context, call));
    wakeup.ring();
  }).detach();
  pending_ = answer;
  handler_ = std::move(handler);
}

void AsyncCall::finish() {
  if (is_busy() && pending_.wait_for(Millis(0)) == std::future_status::ready) {
    handler_(pending_.get());
    pending_ = {};
  }
}

}  // namespace jobq::provisioners
