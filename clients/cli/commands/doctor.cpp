#include <algorithm>
#include <array>
#include <format>

#include <nlohmann/json.hpp>

#include "base/terminal/console.hpp"
#include "base/terminal/text.hpp"
#include "base/text.hpp"
#include "clients/cli/command_table.hpp"
#include "clients/cli/doctor/checks.hpp"

namespace jobq::cli {
namespace {

std::string as_json(const Findings& findings) {
  using Json = nlohmann::ordered_json;
  Json list = Json::array();
  for (const Finding& finding : findings) {
    list.push_back({{"check", finding.check},
                    {"status", name_of(finding.severity)},
                    {"detail", finding.detail},
                    {"next_step", finding.next_step.empty() ? Json() : Json(finding.next_step)}});
  }
  return list.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

std::string as_text(const Findings& findings, const Screen& screen) {
  constexpr std::array colours{Colour::green, Colour::yellow, Colour::red};
  constexpr std::size_t margin = 24;
  const std::string indent(margin, ' ');
  const std::size_t width = std::max(screen.width.value_or(any_number), 2 * margin) - margin;
  const auto fitted = [&](const std::string& text) {
    return join(wrapped(printable(text), width), '\n' + indent);
  };
  std::string page;
  for (const Finding& finding : findings) {
    const Colour colour = colours.at(static_cast<std::size_t>(finding.severity));
    page += std::format("{}  {:13}  {}\n",
                        screen.paint(colour, std::format("{:7}", name_of(finding.severity))),
                        finding.check, fitted(finding.detail));
    if (!finding.next_step.empty()) {
      page += indent + fitted("next: " + finding.next_step) + '\n';
    }
  }
  return page;
}

int doctor(const Arguments& arguments, Context& context) {
  Findings findings;
  Findings of_this_host;
  if (!context.caller()) {  // A caller checks its own.
    check_host(of_this_host);
    check_path(context.environment(), of_this_host);
  }
  if (const auto address =
          protocol::QueueAddress::choose(arguments.text("queue"), context.environment())) {
    check_address(*address, context, findings);
  } else {
    check_queue(context, findings);
    check_sqlite(findings);
  }
  findings.insert(findings.end(), of_this_host.begin(), of_this_host.end());
  print(arguments.has("json") ? as_json(findings) : as_text(findings, Screen::of(Stream::out)));
  return std::ranges::count(findings, Severity::problem, &Finding::severity) > 0 ? 1 : 0;
}

}  // namespace

Command doctor_command() {
  return {.syntax = {.name = "doctor",
                     .summary = "check the queue, its storage and this host",
                     .details = "Each finding is ok, a warning or a problem, and the last two come "
                                "with a next step. The exit status is 1 if there is a problem.\n"
                                "It reads the whole queue, and is safe to run while workers write.",
                     .options = {json_option()},
                     .examples = {{"jq doctor", "See whether anything is wrong"}}},
          .run = doctor};
}

}  // namespace jobq::cli
