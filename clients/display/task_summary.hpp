#pragma once

#include <string>
#include <vector>

#include "queue/store/read/tasks.hpp"

// A task in a few words, for a row of a list. None of this is made printable yet.

namespace jobq::display {

/// What a job was given, without the parameters that have their defaults.
std::string summarise_params(const store::ViewRow& task);

/// As `describe_program`, but a job has only those parameters.
std::string summarise_program(const store::ViewRow& task);

std::string name_or_program(const store::ViewRow& task);

/// Why it failed or was skipped, else its result. For a sweep, how that stands.
std::string summarise_outcome(store::Store& store, const store::ViewRow& task);

/// Its id, and what tells it from the others: its name, its own parameters, or else its program.
std::string label_among(const store::ViewRow& task, const std::vector<store::ViewRow>& all);

}  // namespace jobq::display
