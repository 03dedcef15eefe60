#pragma once

#include <string>

#include "provisioners/provisioner.hpp"

// What a rented machine runs each time its container starts: machine.sh, then its provider's
// start.sh. They let the pool's key in and start the watchdog, and hold no secret.

namespace jobq::provisioners {

std::string vast_start_script(const ProvisionerContext& context, const Order& order,
                              const std::string& api_url, const std::string& public_key);

/// `lasting_folder` survives a stop, which a pod's own disk does not. Empty if there is none.
std::string runpod_start_script(const ProvisionerContext& context, const Order& order,
                                const std::string& api_url, const std::string& public_key,
                                const std::string& lasting_folder);

}  // namespace jobq::provisioners
