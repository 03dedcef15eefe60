#include "provisioners/providers/cloud/start_script.hpp"

#include <algorithm>
#include <format>

#include "base/text.hpp"
#include "provisioners/bootstrap/machine_folder.hpp"

namespace jobq::provisioners {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view machine_sh =
#include "provisioners/providers/cloud/machine.sh.inc"
    ;

std::int64_t seconds(Millis duration) {
  return std::max<std::int64_t>(std::chrono::ceil<std::chrono::seconds>(duration).count(), 1);
}

/// vast.ai takes only 4096 characters.
std::string without_comments(std::string_view script) {
  std::string lines;
  for (const std::string& line : split(script, '\n')) {
    if (const std::string_view code = trim(line); !code.empty() && !code.starts_with('#')) {
      lines.append(code).append(1, '\n');
    }
  }
  return lines;
}

}  // namespace

std::string start_script(const ProvisionerContext& context, const Order& order,
                         const std::string& api_url, const std::string& public_key,
                         std::string_view vendor_script) {
  const Scaling& scaling = context.pool.scaling;
  // Long enough for `jq pool run` to be restarted.
  const Millis idle = std::min(scaling.cut_off, std::max<Millis>(scaling.idle, 5min));
  const Millis lifetime = order.lifetime.value_or(24h * 3650);
  const Millis tick = std::min<Millis>(std::min({scaling.boot_timeout, idle, lifetime}) / 20, 10s);
  // A container's first process may have no HOME, and the logins' is root's.
  return std::format(
             "export HOME=/root\napi={}\npublic_key={}\ntop={}\nworker={}\n"
             "boot={} idle={} cut_off={} lifetime={} tick={}\n",
             sh_word(api_url), sh_word(public_key), jobq_folder(context.pool),
             machine_folder(context, order.id), seconds(scaling.boot_timeout), seconds(idle),
             seconds(scaling.cut_off), seconds(lifetime), seconds(tick)) +
         without_comments(machine_sh) + without_comments(vendor_script);
}

}  // namespace jobq::provisioners
