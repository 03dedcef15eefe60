#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "jobs/workflow/engine/ending.hpp"

namespace jobq::workflow {

/// A `retryStrategy`. All of it throws Error.
class RetryStrategy {
 public:
  /// Both must outlive it.
  RetryStrategy(const Node& strategy, const Scope& scope);

  struct Next {
    /// Seconds from now.
    double delay = 0;
    std::optional<double> deadline;
  };

  /// In seconds.
  struct Elapsed {
    std::int64_t in_all = 0;
    std::int64_t in_last = 0;
  };

  /// Nullopt if there is to be no other try.
  [[nodiscard]] std::optional<Next> after(const Ending& last, std::int64_t tries,
                                          Elapsed elapsed) const;

 private:
  [[nodiscard]] bool wants_another(const Ending& last, std::int64_t tries,
                                   std::int64_t duration) const;

  const Node& expression_;
  const Scope& scope_;
  std::string policy_;
  std::optional<std::int64_t> limit_;
  double first_pause_;
  double factor_;
  std::optional<double> longest_pause_;
  std::optional<double> longest_in_all_;
};

/// The tries that count against the limit. When they are spent, the task fails. If it then runs
/// again, that is by `jq retry`, and a new series begins. So this is kept in the task's output.
struct Series {
  /// How many children came before it.
  std::size_t first = 0;
  std::int64_t started_at = 0;
  bool is_spent = true;
  /// When each try could first have started.
  std::vector<std::int64_t> due_at;

  static Series load();
  void save() const;
};

}  // namespace jobq::workflow
