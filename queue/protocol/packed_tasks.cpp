#include "queue/protocol/packed_tasks.hpp"

#include "queue/protocol/described_model.hpp"
#include "queue/protocol/packing.hpp"

namespace jobq::protocol {

std::string pack_tasks(const std::vector<TaskSpec>& tasks) {
  return packing::pack(tasks);
}

std::vector<TaskSpec> unpack_tasks(std::string_view bytes) {
  return packing::unpack<std::vector<TaskSpec>>(bytes);
}

}  // namespace jobq::protocol
