#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "jobs/training/fedavg/partition.hpp"
#include "jobs/training/params.hpp"

namespace jobq::training {

/// What the server asks of a round's clients.
struct Request {
  std::int64_t round = 1;
  bool trains = true;  ///< If not, they only test the weights, which are the run's last.
};

/// The clients of a run: who takes part in a round, and the tasks that they are. It all follows
/// from the parameters, so a round that is asked for again is the same round.
class Federation {
 public:
  /// Throws Misuse if the parameters do not go together.
  explicit Federation(Params params);

  [[nodiscard]] std::int64_t size() const { return size_; }

  /// Unset if the clients bring their own data.
  [[nodiscard]] std::optional<Partition> partition() const;

  /// Whether they run the user's own program.
  [[nodiscard]] bool has_own_clients() const { return params_.has("client_command"); }

  /// Whether the server has a model and data to test it on. If not, the clients do the testing.
  [[nodiscard]] bool server_tests() const;

  /// In rising order.
  [[nodiscard]] std::vector<std::int64_t> participants(std::int64_t round) const;

  /// The entries of a spawn by that attempt of the task `server`. `setup` has the parameters that
  /// say what the model and its data are.
  [[nodiscard]] std::vector<Json> tasks(const Request& request, const Json& setup,
                                        std::int64_t server, std::int64_t attempt) const;

 private:
  /// A client's value of a parameter that has one for all or one for each.
  [[nodiscard]] std::string own(const std::vector<std::string>& values, std::int64_t rank) const;
  [[nodiscard]] task::Fields placement(std::int64_t rank) const;
  /// The parameters of train, with the round's learning rate.
  [[nodiscard]] Params training(std::int64_t round, const Json& setup) const;
  [[nodiscard]] task::Fields builtin_client(std::int64_t rank, task::Fields params,
                                            Params training) const;
  [[nodiscard]] task::Fields users_client(const Request& request, std::int64_t rank,
                                          task::Fields params, const Params& training) const;

  Params params_;
  std::vector<std::string> labels_;
  std::vector<std::string> data_;
  std::int64_t size_;
  std::int64_t per_round_;
};

}  // namespace jobq::training
