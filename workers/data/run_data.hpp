#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "queue/protocol/messages.hpp"

// How a run is told where its data is. queue/model/data_sets.hpp explains the entries.

namespace jobq::workers {

struct Workplace;

/// Where each source is on this host. One that the queue's host lacks is not among them.
using DataPlaces = std::map<std::string, std::string>;

/// Those on the queue's host.
std::set<std::string> sources_of(const protocol::Start& start);

/// For a worker on the queue's host.
DataPlaces find_data_in_place(const protocol::Start& start);

/// Points the parameters of `program` at the places, and sets JQ_DATA_<NAME> and JQ_COPIES.
/// Returns the place of each `--data`, and throws UserError if one has none.
DataSets offer_data(const protocol::Start& start, const DataPlaces& places,
                    const std::string& upload, Program& program, Environment& environment);

/// Turns the paths that a run has given its children back into the sources that they stand for.
void name_sources(std::vector<TaskSpec>& children, const protocol::Start& parent,
                  const Workplace& workplace);

}  // namespace jobq::workers
