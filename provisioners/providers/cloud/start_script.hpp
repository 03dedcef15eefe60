#pragma once

#include <string>
#include <string_view>

#include "provisioners/provisioner.hpp"

namespace jobq::provisioners {

/// What a rented machine runs each time its container starts: machine.sh, then its vendor's
/// start.sh. They let the pool's key in and start the watchdog, and hold no secret.
std::string start_script(const ProvisionerContext& context, const Order& order,
                         const std::string& api_url, const std::string& public_key,
                         std::string_view vendor_script);

}  // namespace jobq::provisioners
