#include "queue/wire/packed_tasks.hpp"

#include "queue/wire/described_model.hpp"
#include "queue/wire/packing.hpp"

namespace jobq {

std::string pack_tasks(const std::vector<TaskSpec>& tasks) {
  return packing::pack(tasks);
}

std::vector<TaskSpec> unpack_tasks(std::string_view bytes) {
  return packing::unpack<std::vector<TaskSpec>>(bytes);
}

}  // namespace jobq
