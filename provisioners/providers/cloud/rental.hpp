#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/errors.hpp"
#include "provisioners/providers/cloud/cuda.hpp"
#include "provisioners/provisioner.hpp"

// What the providers of rented machines have in common.

namespace jobq::provisioners {

/// The vendors price disks by the month.
inline constexpr double hours_in_month = 720;

inline constexpr std::int64_t usual_disk = std::int64_t{40} << 30;

/// The least that a machine must have for an order, in the vendors' units.
struct Shape {
  int gpus = 0;
  int cpus = 1;
  int memory_gb = 0;
  int disk_gb = 0;
  /// The pool's, which may use the vendor's name for the GPU.
  std::string pool_gpu_type;
  /// The task's, which the worker will check against the driver's name.
  std::string task_gpu_type;
  std::optional<double> max_price;
  CudaNeeds cuda;

  [[nodiscard]] bool names_gpu() const { return !pool_gpu_type.empty() || !task_gpu_type.empty(); }
  [[nodiscard]] bool allows_price(double price) const { return !max_price || price <= *max_price; }

  /// Such as "1 x '4090' for CUDA 12.8, 4 CPUs and 40 GB of disk for at most $0.5 an hour".
  [[nodiscard]] std::string describe() const;
};

Shape shape_for(const PoolSpec& pool, const Order& order);

/// Sizes are read in powers of 1024, but who writes `50G` means the vendor's 50 GB.
int whole_gigabytes(std::int64_t bytes);

std::string machine_label(const ProvisionerContext& context, MachineId id);

/// Nullopt for a machine of anyone else, of another queue or of another pool.
std::optional<MachineId> id_in_label(const ProvisionerContext& context, std::string_view label);

/// The order's lifetime is what the budget buys of the first offer. A dearer one gets less.
Order at_price(Order order, const Offer& first, const Offer& taken);

/// Why each candidate for one order was turned down.
class Rejections {
 public:
  /// `is_shortage` if it was taken or sold out, which passes.
  void note(const std::string& complaint, bool is_shortage);

  /// NoOfferError if any was a shortage. Otherwise waiting will not help, so UserError.
  [[noreturn]] void raise() const;

 private:
  std::string shortage_;
  std::string other_;
};

/// A price can change between the search and the create. Marks such a new machine as broken.
void refuse_if_dearer(Machine& machine, const Rental& rental);

}  // namespace jobq::provisioners
