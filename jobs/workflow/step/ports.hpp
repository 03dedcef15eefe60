#pragma once

#include <sys/types.h>

#include <set>

#include "base/file.hpp"

namespace jobq::step {

/// Sets a port aside among all the steps that share this network. Closed if another step has it.
File reserve_port(int port);

/// Whether any program listens on it.
bool is_listened_on(int port);

/// The TCP ports on which the descendants of a process listen.
std::set<int> ports_of_descendants(pid_t ancestor);

}  // namespace jobq::step
