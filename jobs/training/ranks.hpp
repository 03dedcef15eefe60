// What train and evaluate do as several ranks. Alone, each of these is next to no work.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <limits>
#include <string_view>

#include <jobq/json.hpp>

#include "jobs/ml/ranks/group.hpp"
#include "jobs/training/params.hpp"
#include "jobs/training/setup.hpp"

namespace jobq::training {

/// Call it before reading any file, so that the others learn at once of a rank that fails there.
ml::Group join_ranks(const Params& params);

/// Throws an ml::Error on all ranks unless they have the same parameters (those in the job's
/// `description`), data, model and `other_facts`. Paths may differ where what they lead to does
/// not.
void require_agreement(ml::Group& group, std::string_view description, const Params& params,
                       const Setup& setup, task::Fields other_facts = {});

/// Warns if the ranks' copies of a file of weights differ; rank 0's are broadcast in any case.
void compare_weights(ml::Group& group, const std::filesystem::path& file);

struct TestOptions {
  std::int64_t batch_size = 1;
  std::int64_t most = std::numeric_limits<std::int64_t>::max();  ///< The rest is left out.
  bool (*give_up)() = [] { return false; };                      ///< Asked before each batch.
  /// Sees the model's outputs for each of this rank's batches, which starts at that example.
  std::function<void(std::int64_t first, const at::Tensor& outputs)> observe;
};

/// Setup::test, with the batches dealt out among the ranks. All return the same: null if any gave
/// up, and an empty object if there are no examples.
Json test_together(ml::Group& group, const Setup& setup, const ml::Examples& examples,
                   const TestOptions& options);

}  // namespace jobq::training
