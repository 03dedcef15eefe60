#pragma once

#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <string>

#include "provisioners/provisioner.hpp"
#include "provisioners/reconcile/wakeup.hpp"

namespace jobq::provisioners {

struct Answer {
  enum class Failure : std::uint8_t {
    none,
    /// What was asked may have been done all the same.
    error,
    no_offer,
    /// Only the user can mend it.
    refusal
  };

  Failure failure = Failure::none;
  std::string message;
  /// From `list`, or the one from `create`.
  std::vector<Machine> machines;
  Offer offer;
  /// With `list`.
  std::optional<double> volume_price;
};

/// Calls one pool's provider, one call at a time, on another thread, so that a slow provider holds
/// up nothing else. Destroying it abandons the call, as a kill would.
class AsyncCall {
 public:
  using Call = std::function<Answer(Provisioner&)>;
  using Handler = std::function<void(const Answer&)>;

  explicit AsyncCall(Wakeup wakeup) : wakeup_(std::move(wakeup)) {}

  [[nodiscard]] bool is_busy() const { return pending_.valid(); }

  /// `call` must own all that it uses.
  void start(const ProvisionerContext& context, Call call, Handler handler);

  /// Runs the handler on this thread, if the call has ended. If it throws, it runs again next time.
  void finish();

 private:
  Wakeup wakeup_;
  std::optional<PoolSpec> made_for_;
  std::shared_ptr<std::unique_ptr<Provisioner>> provisioner_;
  std::shared_future<Answer> pending_;
  Handler handler_;
};

}  // namespace jobq::provisioners
