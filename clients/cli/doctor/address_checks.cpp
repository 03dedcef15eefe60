#include <nlohmann/json.hpp>

#include "clients/cli/doctor/checks.hpp"
#include "clients/cli/remote/call.hpp"

namespace jobq::cli {
namespace {

using enum Severity;

Finding finding_from(const nlohmann::json& found) {
  const nlohmann::json& next_step = found.at("next_step");

  return {.check = found.at("check"),
          .severity = from_name<Severity>(found.at("status").get<std::string>()).value_or(problem),
          .detail = found.at("detail"),
          .next_step = next_step.is_null() ? "" : next_step};
}

}  // namespace

void check_address(const protocol::QueueAddress& address, const Context& context,
                   Findings& findings) {
  std::string text;
  try {
    remote::call(
        address,
        {.words = {"doctor", "--json"}, .output = [&](std::string_view bytes) { text += bytes; }},
        context);
  } catch (const remote::CallFailed& failure) {
    findings.push_back({"connection", problem, failure.what(), "mend that, and run this again"});
    return;
  }
  const auto list = nlohmann::json::parse(text, nullptr, false);
  if (!list.is_array()) {
    findings.push_back({"connection", problem, address.text + " sent no findings",
                        "run 'jq doctor' on " + address.target.host});
    return;
  }
  findings.push_back({"connection", ok, address.text + " answers"});
  for (const nlohmann::json& found : list) {
    findings.push_back(finding_from(found));
  }
}

}  // namespace jobq::cli
