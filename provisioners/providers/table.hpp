#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <string_view>

#include "provisioners/provisioner.hpp"

namespace jobq::provisioners {

struct ProviderTraits {
  std::string_view name;
  /// Its machines cost money, and belong to strangers.
  bool is_rented = false;
  /// Which it takes, of the options that not all providers do.
  std::string_view options;
};

struct Provider {
  ProviderTraits traits;
  std::unique_ptr<Provisioner> (*make)(const ProvisionerContext& context) = nullptr;
};

std::unique_ptr<Provisioner> make_local_provisioner(const ProvisionerContext& context);
std::unique_ptr<Provisioner> make_ssh_provisioner(const ProvisionerContext& context);
std::unique_ptr<Provisioner> make_slurm_provisioner(const ProvisionerContext& context);
std::unique_ptr<Provisioner> make_vast_provisioner(const ProvisionerContext& context);
std::unique_ptr<Provisioner> make_runpod_provisioner(const ProvisionerContext& context);

inline constexpr auto providers = std::to_array<Provider>({
    {{.name = "local", .options = "devices storage shared-home no-shared-home"},
     make_local_provisioner},
    {{.name = "ssh",
      .options = "devices storage shared-home send-jobs jobs-prefix host ssh-config transport"},
     make_ssh_provisioner},
    {{.name = "slurm",
      .options = "storage shared-home no-shared-home jobs-prefix partition account time-limit "
                 "sbatch gpu-type cut-off"},
     make_slurm_provisioner},
    {{.name = "vast",
      .is_rented = true,
      .options = "send-jobs jobs-prefix transport budget max-price spot gpu-type image cuda disk "
                 "cut-off"},
     make_vast_provisioner},
    {{.name = "runpod",
      .is_rented = true,
      .options =
          "send-jobs jobs-prefix transport budget max-price gpu-type image cuda disk cut-off"},
     make_runpod_provisioner},
});

/// The table without its functions, so that jq can print help and yet link no network library.
inline constexpr auto provider_traits = [] {
  std::array<ProviderTraits, providers.size()> traits;
  std::ranges::transform(providers, traits.begin(), &Provider::traits);
  return traits;
}();

}  // namespace jobq::provisioners
