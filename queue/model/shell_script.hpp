#pragma once

#include <string>
#include <string_view>

#include "base/environment.hpp"
#include "queue/model/placeholder_syntax.hpp"

namespace jobq {

/// Replaces the placeholders of a shell script so that each value arrives whole and none is parsed:
/// any that is not plain is added to `variables`, and the script refers to it. Throws UserError for
/// such a value in a place where the shell would compute with it, or expands nothing.
std::string fill_script(std::string_view script, const Lookup& lookup, Environment& variables);

}  // namespace jobq
