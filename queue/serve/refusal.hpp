#pragma once

#include <exception>

#include "base/errors.hpp"
#include "queue/protocol/conversation.hpp"

namespace jobq::serve {

/// What `answer` returns, or what it throws as a Refusal, which is final for a UserError.
protocol::Message answer_or_refuse(const auto& answer) {
  try {
    return answer();
  } catch (const protocol::PipeError&) {
    throw;
  } catch (const UserError& error) {
    return protocol::Refusal{.reason = error.what(), .is_final = true};
  } catch (const std::exception& error) {
    return protocol::Refusal{.reason = error.what()};
  }
}

}  // namespace jobq::serve
