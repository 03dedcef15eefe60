#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "jobs/training/fedavg/federation.hpp"

namespace jobq::training {

/// What came of one client's task.
struct Reply {
  std::int64_t rank = 0;
  std::int64_t task = 0;
  std::int64_t parent_attempt = 0;  ///< The attempt that spawned it.
  std::filesystem::path weights;
  Json result;
  double examples = 1;  ///< Its weight in the average.
  std::string fault;    ///< Why it is left out; empty if it is not.

  /// "client 3 (task 17)"
  [[nodiscard]] std::string who() const;
};

/// The replies of `participants` to `request`, in that order, among a task's inputs. Nothing if one
/// has no task there, so that the request is yet to be made. Faults in the weights are not looked
/// for.
std::optional<std::vector<Reply>> find_replies(const std::vector<Json>& inputs,
                                               const Request& request,
                                               const std::vector<std::int64_t>& participants);

/// Whether a child among the inputs has tested the weights that it was given. Also true if there is
/// none, as after a cancel of the last test.
bool clients_may_test(const std::vector<Json>& inputs);

/// The loss and the accuracy of the weights that the clients were given, over the examples of those
/// that tested them and have no fault. Null if there are none.
Json pooled_score(const std::vector<Reply>& replies);

/// The same on their test sets, which only built-in clients keep apart, for the last request.
Json pooled_test_score(const std::vector<Reply>& replies);

/// Likewise, their training loss.
std::optional<double> pooled_loss(const std::vector<Reply>& replies);

}  // namespace jobq::training
