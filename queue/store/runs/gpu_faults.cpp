#include "queue/store/runs/gpu_faults.hpp"

#include <algorithm>
#include <format>

#include "base/text.hpp"
#include "queue/store/columns.hpp"
#include "queue/store/records.hpp"

namespace jobq::store {

void record_gpu_fault(Writer& writer, WorkerId worker_id, const RunId& run,
                      std::string_view error) {
  std::vector<std::string> allotted;
  Needs needs;
  if (Rows row = writer.db.query(
          "SELECT gpus, class FROM jq_run WHERE task = :task AND rank = :rank AND outcome IS NULL",
          run);
      row.next()) {
    allotted = split_ids(row.text("gpus"));
    needs = needs_of_class(writer.db, row.integer("class"));
  }
  std::optional<WorkerRecord> worker = find_worker(writer.db, worker_id);
  if (!worker || allotted.empty() || needs.job.empty()) {
    return;
  }
  std::vector<Gpu>& gpus = worker->capacity.gpus;
  const auto gpu = std::ranges::find(gpus, allotted.front(), &Gpu::id);
  if (gpu == gpus.end() || !gpu->unfit_for.insert(needs.job).second) {
    return;
  }
  writer.db.run("UPDATE jq_worker SET devices = :devices WHERE id = :id",
                {{":devices", to_column(gpus)}, {":id", worker_id}});
  writer.note("gpu-unfit",
              std::format("GPU {} gets no more tasks of the job {}: {}", gpu->id, quote(needs.job),
                          first_line(error)),
              run.task, worker_id);
  // Or one host with eight bad cards would use up the task's losses.
  if (could_ever_fit(needs, worker->capacity)) {
    writer.db.run("UPDATE jq_task SET losses = max(losses - 1, 0) WHERE id = :id",
                  {{":id", run.task}});
  }
}

}  // namespace jobq::store
