#include "provisioners/options/options.hpp"

#include <algorithm>
#include <format>
#include <iterator>
#include <map>

#include "base/errors.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "provisioners/options/checks.hpp"
#include "provisioners/providers/table.hpp"

namespace jobq::provisioners {
namespace {

std::vector<std::string> provider_names() {
  std::vector<std::string> names;
  std::ranges::transform(provider_traits, std::back_inserter(names),
                         [](const ProviderTraits& provider) { return std::string(provider.name); });
  return names;
}

Options make_table() {
  const std::vector<std::string> names = provider_names();
  const auto many = [](Option option) {
    option.repeats = true;
    return option;
  };
  return {{.name = "provider",
           .value = "NAME",
           .help = join({names.begin(), names.end() - 1}, ", ") + " or " + names.back(),
           .suggestions = names},
          {"min", "N", "machines to keep even when idle (default: 0; for ssh, every host)"},
          {"max", "N", "the most machines at once (default: 1; for ssh, every host)"},
          {"idle", "DURATION", "how long a machine may run nothing (default: 5m)"},
          {"dedicated", "", "a machine for each task, gone when the task ends"},
          {"boot-timeout", "DURATION", "how long a machine may take to start (default: 15m)"},
          {"poll", "DURATION", "how often to ask the provider what exists (default: 10s)"},

          many({"setup", "COMMAND", "a shell command to run on each machine first"}),
          {"cpus", "N", "CPUs that each worker hands out"},
          {"memory", "SIZE", "memory that each worker hands out"},
          {"devices", "0,1", "GPUs that each worker hands out, or none"},
          many({"label", "K=V", "a label that the workers offer"}),
          many({"volume", "NAME=PATH[:SIZE]", "a folder to offer; with a size, runpod makes it"}),
          {"lease", "DURATION", "how long a worker may be silent (default: 5m)"},
          {"storage", "DIR", "where the machines mount the queue's storage"},
          {"folder", "DIR", "jobq's folder on each machine (default: ~/.local/state/jobq)"},
          {"shared-home", "", "run tasks in the submitter's folder and environment"},
          {"no-shared-home", "", "do not, although that is the default here"},
          {"send-jobs", "", "send LibTorch too, and the programs of your own jobs"},
          {"jobs-prefix", "DIR", "use the jq-job of an installation that is there"},
          {"transfer-limit", "SIZE", "the largest folder that a worker may send (rented: 50G)"},
          {"container-command", "COMMAND",
           "docker, podman or apptainer, for tasks and steps with images"},
          {"copy-command", "COMMAND", "copies steps' artifacts from $1 to object storage, as $2"},

          many({"host", "HOST", "a host, as you would give it to ssh"}),
          {"ssh-config", "FILE", "in place of ~/.ssh/config"},
          {.name = "transport",
           .value = "NAME",
           .help = "libssh2 or openssh (default: libssh2; rented: openssh)",
           .suggestions = {"libssh2", "openssh"}},

          {"partition", "NAME", "the partition to submit to"},
          {"account", "NAME", "the account to charge"},
          {"time-limit", "DURATION", "of each allocation; tasks checkpoint before it"},
          many({"sbatch", "WORD", "one more word for sbatch, as in --sbatch=--qos=low"}),

          {"budget", "DOLLARS", "the most that the pool may ever cost; required"},
          {"max-price", "DOLLARS", "the most for an hour of one machine"},
          {"spot", "", "bid for interruptible machines"},
          {"gpu-type", "TYPE", "the GPUs to ask for, such as 4090"},
          {"image", "IMAGE", "the container image"},
          {"cuda", "VERSION", "the image's CUDA (default: as its name says, else 12.8)"},
          {"disk", "SIZE", "of each machine"},
          {"cut-off", "DURATION", "a machine stops after this long without word (default: 1h)"}};
}

const Option* find_pool_option(std::string_view name) {
  static const Options options = make_table();
  const auto found = std::ranges::find(options, name, &Option::name);
  return found == options.end() ? nullptr : &*found;
}

/// The providers that list the option as their own; none for one that all take.
std::vector<std::string> takers_of(const std::string& option) {
  std::vector<std::string> names;
  for (const ProviderTraits& provider : provider_traits) {
    if (std::ranges::count(split(provider.options, ' '), option) > 0) {
      names.emplace_back(provider.name);
    }
  }
  return names;
}

bool is_pair(const Option& option) {
  return option.value.find('=') != std::string::npos;
}

/// `value` is empty for every one, and may be only the key of a pair.
std::size_t erase_option(PoolWords& words, const Option& option, const std::string& value) {
  return std::erase_if(words, [&](const std::string& word) {
    const auto [name, held] = split_pool_word(word);
    return name == option.name &&
           (value.empty() || held == value || (is_pair(option) && held.starts_with(value + '=')));
  });
}

void unset(PoolWords& words, const std::string& what) {
  const auto [name, value] = split_pool_word(what);
  const Option* option = find_pool_option(name);
  if (!option || erase_option(words, *option, value) == 0) {
    throw UsageError(
        std::format("cannot unset {}: the pool has only {}", quote(what), join(words, " ")));
  }
}

void refuse_ignored(const PoolWords& words, std::string_view provider, bool lacks_hosts) {
  for (const std::string& word : words) {
    const std::string name = split_pool_word(word).first;
    const std::vector<std::string> takers = takers_of(name);
    if (!takers.empty() && std::ranges::count(takers, provider) == 0) {
      throw UsageError(std::format("provider {} does not take --{}, which is for {}; leave it out",
                                   provider, name, join(takers, ", ")));
    }
    if (lacks_hosts && name != "provider" && name != "shared-home" && name != "transfer-limit") {
      throw UsageError(std::format(
          "--{} needs a --host: without one, a pool only marks the workers that dial in", name));
    }
  }
}

}  // namespace

std::size_t provider_index(std::string_view name) {
  const auto* found = std::ranges::find(provider_traits, name, &ProviderTraits::name);
  if (found == provider_traits.end()) {
    const std::string all = join(provider_names(), ", ");
    throw UsageError(
        name.empty() ? "a pool needs --provider, which is one of " + all
                     : std::format("there is no provider {}; choose one of {}", quote(name), all));
  }
  return static_cast<std::size_t>(found - provider_traits.begin());
}

Options pool_options() {
  Options options = make_table();
  for (Option& option : options) {
    if (const std::vector<std::string> takers = takers_of(option.name); !takers.empty()) {
      option.help += " [" + join(takers, ", ") + ']';
    }
  }
  return options;
}

PoolWords change_pool_words(PoolWords words, const Arguments& arguments) {
  for (const std::string& what : arguments.values("unset")) {
    unset(words, what);
  }
  PoolWords added;
  for (auto [name, value] : arguments.options) {
    const Option* entry = find_pool_option(name);
    if (!entry) {
      continue;
    }
    const Option& option = *entry;
    if (!option.value.empty() && (value.empty() || !is_utf8(value))) {
      throw UsageError(std::format("--{} has {}; give one, or leave it out", name,
                                   value.empty() ? "an empty value" : "no value in UTF-8"));
    }
    if (name == "ssh-config") {
      value = fs::absolute(value).lexically_normal();
    }
    if (!option.repeats) {
      erase_option(words, option, "");
    } else if (is_pair(option) && !value.starts_with('=')) {
      erase_option(words, option, value.substr(0, value.find('=')));
    }
    added.push_back("--" + name + (option.value.empty() ? "" : '=' + value));
  }
  words.insert(words.end(), added.begin(), added.end());
  return words;
}

PoolSpec read_checked_pool(const std::string& name, const PoolWords& words) {
  std::multimap<std::string, std::string> given;
  std::ranges::transform(words, std::inserter(given, given.end()), split_pool_word);
  const auto named = given.find("provider");
  const ProviderTraits& provider =
      provider_traits.at(provider_index(named == given.end() ? "" : named->second));
  refuse_ignored(words, provider.name, provider.name == "ssh" && !given.contains("host"));
  PoolSpec pool = read_pool_spec(name, words, provider.is_rented);
  check_pool(pool);
  return pool;
}

}  // namespace jobq::provisioners
