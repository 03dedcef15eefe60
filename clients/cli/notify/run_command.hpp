#pragma once

#include <functional>
#include <optional>

#include "queue/store/notify/notifications.hpp"

namespace jobq::cli {

/// Runs a rule's command for one end; nullopt if it succeeded. The command and its children are
/// killed at its time-out, or once `is_wanted` is false. Changes this process's folder and umask.
std::optional<store::DeliveryFailure> run_notify_command(const store::NotifyCommand& command,
                                                         const store::Notification& notification,
                                                         const std::function<bool()>& is_wanted);

}  // namespace jobq::cli
