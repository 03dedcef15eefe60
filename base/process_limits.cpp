#include "base/process_limits.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <format>
#include <string_view>

#include "base/errors.hpp"
#include "base/text.hpp"

namespace jobq {
namespace {

struct NamedLimit {
  std::string_view name;
  int resource;
};

/// Those that Slurm passes on, by the names that prlimit(1) has for them.
constexpr auto named_limits = std::to_array<NamedLimit>({{"as", RLIMIT_AS},
                                                         {"core", RLIMIT_CORE},
                                                         {"cpu", RLIMIT_CPU},
                                                         {"data", RLIMIT_DATA},
                                                         {"fsize", RLIMIT_FSIZE},
                                                         {"memlock", RLIMIT_MEMLOCK},
                                                         {"nofile", RLIMIT_NOFILE},
                                                         {"nproc", RLIMIT_NPROC},
                                                         {"stack", RLIMIT_STACK}});

std::optional<rlim_t> read_limit(std::string_view text, int base) {
  rlim_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

}  // namespace

std::string describe_own_umask() {
  const mode_t mask = ::umask(0);
  ::umask(mask);
  return std::format("{:03o}", mask);
}

std::string describe_own_limits() {
  std::vector<std::string> words;
  for (const auto& [name, resource] : named_limits) {
    rlimit limit{};
    ::getrlimit(resource, &limit);
    words.push_back(std::format(
        "{}={}", name,
        limit.rlim_cur == RLIM_INFINITY ? "unlimited" : std::to_string(limit.rlim_cur)));
  }
  return join(words, " ");
}

ProcessLimits::ProcessLimits(const Environment& environment) {
  if (const std::string text = value_of(environment, "JQ_UMASK"); !text.empty()) {
    umask_ = read_limit(text, 8);
    if (!umask_) {
      throw UserError("JQ_UMASK is " + quote(text) + "; write it as 022");
    }
  }
  for (const std::string& word : nonempty_parts(value_of(environment, "JQ_LIMITS"), ' ')) {
    const std::vector<std::string> pair = split(word, '=');
    const auto* const limit = std::ranges::find(named_limits, pair.front(), &NamedLimit::name);
    const auto value = pair.back() == "unlimited" ? RLIM_INFINITY : read_limit(pair.back(), 10);
    if (limit == named_limits.end() || !value) {
      throw UserError("JQ_LIMITS has " + quote(word) + "; write each as nofile=4096");
    }
    limits_.emplace_back(limit->resource, *value);
  }
}

void ProcessLimits::apply() const {
  if (umask_) {
    ::umask(*umask_);
  }
  for (const auto& [resource, soft] : limits_) {
    rlimit limit{};
    ::getrlimit(resource, &limit);
    limit.rlim_cur = std::min(soft, limit.rlim_max);
    ::setrlimit(resource, &limit);
  }
}

}  // namespace jobq
