#pragma once

#include "jobs/training/jobs.hpp"

// How jq-job gets at its jobs and their LibTorch. A build has one of two definitions:
// libtorch_loaded.cpp for the pinned release, or libtorch_linked.cpp for one of the user's own.

namespace jobq::training {

/// Whether this host has a LibTorch for the visible GPUs. The functions here throw ml::Error.
bool has_libtorch();

/// Makes sure that it has.
void fetch_libtorch();

/// Fetches it too, if that is needed.
RunJob& load_jobs();

}  // namespace jobq::training
