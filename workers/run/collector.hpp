#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "workers/run/event_line.hpp"
#include "workers/run/progress_bars.hpp"
#include "workers/run/scalar_merger.hpp"
#include "workers/run/tensorboard.hpp"
#include "workers/run/tensorboard_search.hpp"
#include "workers/run/tensorboard_tails.hpp"
#include "workers/run/verdict.hpp"
#include "workers/run/workplace.hpp"

namespace jobq::workers {

/// Reads one run's event file and does the file work that its lines ask for. That can be slow, so
/// it is done off the worker's main thread, by one thread at a time.
class Collector {
 public:
  struct Batch {
    std::vector<protocol::TaskEvent> events;
    /// The batch was cut short.
    bool has_more = false;
    /// With the last batch.
    std::optional<protocol::RunEnd> end;
  };

  Collector(protocol::Start start, const Workplace& workplace);

  [[nodiscard]] const protocol::Start& start() const { return start_; }

  /// Cheap.
  [[nodiscard]] bool has_news() const;

  /// Has the next `collect` also read the log's progress bar, and what the run, whose first process
  /// this is, has written for TensorBoard.
  void look_at(int pid) { pid_to_look_at_ = pid; }
  /// Whether `collect` would touch nothing but the spool.
  [[nodiscard]] bool is_quick(const Exit& exit) const {
    return exit.is_plain && !search_.has_seen_python();
  }
  [[nodiscard]] std::optional<double> bar() const { return bars_.progress(); }

  /// The next events, a bounded number. Once `exit` is given and the file is read, also the end.
  /// Throws std::system_error only if the spool cannot be read, and can then be called again.
  Batch collect(const std::optional<Exit>& exit);

 private:
  std::string read_more();
  void look(bool has_ended);
  /// Returns whether the event file has gained lines.
  bool import_scalars();
  void read_line(std::string_view text, std::int64_t end, std::vector<protocol::TaskEvent>& events);
  void take_checkpoint(EventLine& line, std::int64_t end);
  /// Of the ranks that give a member, the lowest counts.
  void leave_out_overruled(protocol::ResultEvent& result, int rank);
  /// Results merge, so their limit is on all the members that stand.
  bool has_room_for(const protocol::ResultEvent& result);
  void take_spawn(const std::string& json);
  void check_dependencies_of_children();
  void plot(protocol::MetricsEvent measured, bool is_checkpoints,
            std::vector<std::string>& problems);
  /// Returns whether all is kept.
  bool keep_work();
  void note_if_storage_fault(const std::exception& error);
  [[nodiscard]] std::string find_storage_fault(const Exit& exit) const;
  protocol::RunEnd conclude(const Exit& exit);

  protocol::Start start_;
  const Workplace& workplace_;
  fs::path file_;

  std::int64_t read_to_ = 0;
  bool overwritten_ = false;
  std::string partial_line_;
  int problems_told_ = 0;
  int parts_ = 0;
  std::map<std::string, std::size_t> result_members_;
  std::map<std::string, int> result_ranks_;
  std::size_t result_bytes_ = 0;
  std::size_t bytes_of_children_ = 0;

  TensorBoardWriter tensorboard_;
  std::map<std::string, std::int64_t> last_steps_;
  Testimony testimony_;

  std::optional<int> pid_to_look_at_;
  unsigned looks_ = 0;
  bool has_had_last_look_ = false;
  /// The files may have more scalars.
  bool is_importing_ = false;
  ProgressBars bars_;
  TensorBoardSearch search_;
  TensorBoardTails tails_;
  ScalarMerger merger_;
};

}  // namespace jobq::workers
