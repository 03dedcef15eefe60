#include "provisioners/providers/cloud/rental.hpp"

#include <algorithm>
#include <cmath>
#include <format>

#include "base/command_line/arguments.hpp"
#include "base/text.hpp"
#include "queue/model/shortfall.hpp"

namespace jobq::provisioners {

std::string Shape::describe() const {
  std::string text;
  if (gpus > 0) {
    const std::string& type = task_gpu_type.empty() ? pool_gpu_type : task_gpu_type;
    text = std::format("{} x {} for CUDA {}, ", gpus, type.empty() ? "any GPU" : quote(type),
                       cuda.version);
  }
  text += counted(cpus, "CPU");
  text += memory_gb > 0 ? std::format(", {} GB of memory", memory_gb) : "";
  text += std::format(" and {} GB of disk", disk_gb);
  return text + (max_price ? std::format(" for at most ${:g} an hour", *max_price) : "");
}

Shape shape_for(const PoolSpec& pool, const Order& order) {
  const Needs& needs = order.needs;
  const auto memory = static_cast<double>(std::max(needs.memory, pool.worker.memory.value_or(0)));
  Shape shape{
      .gpus = std::max(needs.devices(), pool.rental.gpu_type.empty() ? 0 : 1),
      .cpus = std::max(needs.cpus, pool.worker.cpus.value_or(1)),
      // Memory is checked by the worker to the byte, and a vendor's GB may be the smaller one.
      .memory_gb = static_cast<int>(std::min(std::ceil(memory / 1e9), 1e9)),
      .disk_gb = whole_gigabytes(pool.rental.disk.value_or(usual_disk)),
      .pool_gpu_type = pool.rental.gpu_type,
      .task_gpu_type = needs.gpu_type,
      .max_price = pool.rental.max_price};
  shape.cuda = cuda_needs(pool.rental, shape.names_gpu());
  return shape;
}

int whole_gigabytes(std::int64_t bytes) {
  return static_cast<int>(std::min(std::ceil(static_cast<double>(bytes) / (1U << 30U)), 1e9));
}

std::string machine_label(const ProvisionerContext& context, MachineId id) {
  return std::format("jobq-{}-{}-{}", context.queue_id, context.pool.name, id);
}

std::optional<MachineId> id_in_label(const ProvisionerContext& context, std::string_view label) {
  const auto id = read_integer(label.substr(label.rfind('-') + 1));
  return id && label == machine_label(context, *id) ? id : std::nullopt;
}

Order at_price(Order order, const Offer& first, const Offer& taken) {
  if (order.lifetime && taken.price_per_hour > first.price_per_hour) {
    order.lifetime = std::chrono::duration_cast<Millis>(
        *order.lifetime * (first.price_per_hour / taken.price_per_hour));
  }
  return order;
}

void Rejections::note(const std::string& complaint, bool is_shortage) {
  (is_shortage ? shortage_ : other_) = complaint;
}

void Rejections::raise() const {
  if (!shortage_.empty()) {
    throw NoOfferError(shortage_);
  }
  throw UserError(other_ +
                  "; every candidate was refused, so check the pool's options, the account and "
                  "its key's permissions");
}

void refuse_if_dearer(Machine& machine, const Rental& rental) {
  constexpr double rounding = 1.02;
  if (rental.max_price && machine.offer.price_per_hour > *rental.max_price * rounding) {
    machine.state = Machine::State::broken;
    machine.access.reset();
    machine.detail = std::format("it costs ${:.3f} an hour, which is more than --max-price",
                                 machine.offer.price_per_hour);
  }
}

}  // namespace jobq::provisioners
