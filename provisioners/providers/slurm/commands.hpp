#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/environment.hpp"

namespace jobq::provisioners {

/// Runs sbatch, squeue and the rest. Of the variables that steer them, only those that find the
/// cluster or name the user's defaults pass: `jq pool run` may itself be inside an allocation.
class SlurmCommands {
 public:
  explicit SlurmCommands(const Environment& own);

  /// Returns its stdout. Throws NoOfferError if the cluster has no room of that kind, ProviderError
  /// if it gave no clear answer, and UserError for any other refusal.
  std::string run(const std::vector<std::string>& command, std::string_view input = "") const;

  /// `command` with what it needs to find the cluster, for a caller with a plain login environment.
  [[nodiscard]] std::vector<std::string> standing_alone(
      const std::vector<std::string>& command) const;

 private:
  Environment environment_;
};

}  // namespace jobq::provisioners
