#pragma once

#include <string>
#include <vector>

#include "queue/model/input.hpp"

namespace jobq::workers {

/// The content of $JQ_INPUTS. Throws UserError for a damaged record.
std::string inputs_json(const std::vector<Input>& inputs);

}  // namespace jobq::workers
