#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "queue/model/ids.hpp"

// Reads back the paths that Storage spells. Only its exact spelling counts.

namespace jobq::storage {

std::optional<TaskId> task_of_output(std::string_view path);

struct CheckpointName {
  RunId run;
  std::int64_t event_offset = 0;
};

std::optional<CheckpointName> read_checkpoint_name(std::string_view path);

/// The checkpoint that is made of the parts with this number, of all the ranks of `run`'s attempt.
std::string joined_checkpoint(const RunId& run, int number);
bool is_joined_checkpoint(std::string_view path);

/// The name in the queue's storage of a snapshot that a run on another host took for its children.
/// It is the run's own, so that no worker can put its files under the digest of someone else's.
std::string delivered_upload(const RunId& run, std::string_view snapshot);
bool is_upload_of(const RunId& run, std::string_view path);

}  // namespace jobq::storage
