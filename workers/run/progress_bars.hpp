#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/file.hpp"

namespace jobq::workers {

/// Tells a task's progress from the bars of tqdm and Keras in its output.
class ProgressBars {
 public:
  /// Reads the end of what the log has gained.
  void read_log(const fs::path& log);
  /// Its last line may come again, with more.
  void read(std::string_view output);

  /// Unset if no bar spans the work.
  [[nodiscard]] std::optional<double> progress() const { return progress_; }

 private:
  struct History {
    double first_epoch = 0;
    double fraction = 0;
    bool is_nested = false;
    bool repeats = false;
    bool was_partial = false;
  };

  void read_frame(std::string_view raw);

  std::int64_t read_to_ = 0;
  std::optional<double> progress_;
  /// By a bar's total and the words of its label.
  std::map<std::string, History> bars_;
  /// From the last "Epoch 3/10".
  double epoch_ = -1;
  double epochs_ = 0;
  /// 0 if the epochs count from there.
  double epoch_base_ = 1;
  double most_of_epoch_ = 0;
};

}  // namespace jobq::workers
