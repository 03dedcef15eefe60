#include "queue/model/blame.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

namespace jobq {
namespace {

enum class Cause : std::uint8_t { machine, program, secondary, none };

Cause cause_of(const RankEnd& end) {
  if (!end.failed_at) {
    return Cause::none;
  }
  if (end.outcome == Outcome::lost || end.outcome == Outcome::stopped) {
    return Cause::machine;
  }
  return is_secondary_failure(end.error) ? Cause::secondary : Cause::program;
}

std::string name(const RankEnd& end) {
  return "rank " + std::to_string(end.rank);
}

}  // namespace

bool is_secondary_failure(std::string_view error) {
  // From Gloo, NCCL, PyTorch's store and watchdog, and jq-job.
  constexpr auto phrases = std::to_array<std::string_view>(
      {"Connection closed by peer", "Connection reset by peer", "Timed out waiting",
       "ncclRemoteError", "remote process exited", "DistNetworkError", "DistStoreError",
       "collective operation timeout", "another rank is gone"});
  return std::ranges::any_of(
      phrases, [&](std::string_view phrase) { return error.find(phrase) != std::string::npos; });
}

std::optional<Blame> find_blame(std::span<const RankEnd> ends) {
  if (std::ranges::all_of(ends, is_clean, &RankEnd::outcome)) {
    return std::nullopt;
  }
  const RankEnd& first = *std::ranges::min_element(
      ends, {}, [](const RankEnd& end) { return std::pair(cause_of(end), end.failed_at); });
  const Cause cause = cause_of(first);
  if (cause == Cause::none) {
    return Blame{.error = "one of its workers was stopped"};
  }
  Blame blame{.rank = first.rank, .outcome = first.outcome, .error = name(first)};
  const auto early = std::ranges::find_if(ends, is_clean, &RankEnd::outcome);
  if (early != ends.end() && cause == Cause::secondary) {
    blame.rank = early->rank;
    blame.error = name(*early) + " exited with 0 while the others still needed it; " + blame.error;
  } else if (early != ends.end() && cause == Cause::program) {
    blame.error += " (" + name(*early) + " exited with 0)";
  } else if (cause == Cause::secondary && std::ranges::count(ends, Cause::none, cause_of) == 1) {
    // Most likely the one that all the others gave up waiting for.
    const RankEnd& last = *std::ranges::find(ends, Cause::none, cause_of);
    blame.error += " (only " + name(last) + " was still running)";
  }
  blame.error += ": " + first.error;
  return blame;
}

}  // namespace jobq
