#include "workers/run/progress_bars.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <system_error>
#include <utility>
#include <vector>

#include "base/text.hpp"
#include "queue/storage/log_parts.hpp"
#include "workers/run/last_lines.hpp"

namespace jobq::workers {
namespace {

constexpr std::int64_t most_output_read = 256 << 10;
constexpr std::size_t longest_frame = 4 << 10;
constexpr std::size_t most_bars = 1000;

/// As in "3/10". The total is 0 if there is none.
struct Count {
  double done = 0;
  double total = 0;
};

struct Bar {
  std::string label;
  Count count;
};

bool has(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

/// Removes a count from the front of `text`.
std::optional<Count> take_count(std::string_view& text) {
  const auto take_number = [&](double& number) {
    std::uint64_t whole = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), whole);
    text = {end, text.end()};
    number = static_cast<double>(whole);
    return error == std::errc();
  };
  Count count;
  if (!take_number(count.done)) {
    return std::nullopt;
  }
  if (const std::string_view rest = trim(text); rest.starts_with('/') || rest.starts_with("of ")) {
    text = trim(rest.substr(rest.starts_with('/') ? 1 : 2));
    take_number(count.total);
  }
  return count;
}

/// "Epoch 3", "epoch [3/10]" or "Epoch: 3 of 10", in lower case.
std::optional<Count> epoch_in(std::string_view text) {
  const std::size_t at = text.find("epoch");
  text.remove_prefix(std::min(text.find_first_not_of("epoch :[(#", at), text.size()));
  return take_count(text);
}

std::optional<Bar> bar_in(std::string_view frame) {
  // tqdm: "label:  45%|####5     | 45/100 [00:01<00:02, 30.1it/s]"
  if (const std::size_t percent = frame.find("%|"); percent != std::string_view::npos) {
    const std::size_t number = frame.substr(0, percent).find_last_not_of("0123456789") + 1;
    const std::size_t end = frame.find("| ", percent + 2);
    std::string_view rest = frame.substr(std::min(end, frame.size() - 2) + 2);
    std::optional<Count> count = take_count(rest);
    if (count && !rest.starts_with(" [") && has(rest, " [")) {  // As in "4.50k/10.0k".
      rest = frame.substr(number);
      count = {.done = take_count(rest).value_or(Count()).done, .total = 100};
    } else if (!rest.starts_with(" [")) {
      count.reset();
    }
    return count ? std::optional(Bar{std::string(frame.substr(0, number)), *count}) : std::nullopt;
  }
  // Keras: " 45/100 ━━━━━━━━━━ 1s 10ms/step", or "[====>.....]" before its release 3.
  frame = trim(frame);
  const std::optional<Count> count = take_count(frame);
  const bool is_bar = frame.starts_with(" ━") || frame.starts_with(" [=");
  return count && is_bar ? std::optional(Bar{.count = *count}) : std::nullopt;
}

/// Getting the data and the model is not the work.
bool is_preparation(const Bar& bar, std::string_view frame) {
  constexpr auto labels = std::to_array<std::string_view>(
      {"download", "fetching", "loading", "resolving", "sanity check", "writing model"});
  return has(frame, "b/s") || has(frame, " examples/s") ||
         std::ranges::any_of(labels, [&](auto label) { return bar.label.starts_with(label); });
}

/// A bar over the epochs may have the epoch in its label too.
bool is_over_epochs(const Bar& bar, const Count& epoch) {
  return std::abs(bar.count.done - epoch.done) <= 1 &&
         (epoch.total == 0 || epoch.total == bar.count.total);
}

std::string identity_of(const Bar& bar) {
  std::string identity = bar.label;
  std::erase_if(identity, [](unsigned char letter) { return std::isalpha(letter) == 0; });
  return identity + std::to_string(bar.count.total);
}

}  // namespace

void ProgressBars::read_log(const fs::path& log) {
  try {
    const std::vector<std::int64_t> parts = storage::log_parts(log);
    const std::int64_t part = parts.empty() ? 0 : parts.back();
    if (const File file = File::open_if_exists(storage::log_part_path(log, part), O_RDONLY)) {
      const std::int64_t from = std::max({read_to_, part, part + file.size() - most_output_read});
      const std::string output = file.read_at(from - part, most_output_read);
      read(output);
      read_to_ = from + static_cast<std::int64_t>(output.find_last_of("\r\n") + 1);
    }
  } catch (const std::system_error&) {
    return;  // A log that cannot be read must not hold up the run's events.
  }
}

void ProgressBars::read(std::string_view output) {
  while (!output.empty()) {
    const std::string_view frame = output.substr(0, output.find_first_of("\r\n"));
    output.remove_prefix(std::min(frame.size() + 1, output.size()));
    if (frame.size() <= longest_frame && (has(frame, "/") || has(frame, " of "))) {
      read_frame(frame);
    }
  }
}

void ProgressBars::read_frame(std::string_view raw) {
  const std::string frame = lowercase(has(raw, "\x1b") ? plain_text(raw) : raw);
  const std::optional<Bar> bar = bar_in(frame);
  const std::optional<Count> epoch = epoch_in(bar ? bar->label : frame);
  const bool counts_epochs = bar && epoch && is_over_epochs(*bar, *epoch);
  if (epoch && epoch->total > 0 && epoch->done <= epoch->total) {
    most_of_epoch_ = epoch->done == epoch_ ? most_of_epoch_ : 0;
    epoch_base_ = std::min(epoch_base_, epoch->done);
    epoch_ = epoch->done;
    epochs_ = epoch->total;
  }
  if (!bar || bar->count.total == 0 || is_preparation(*bar, frame) || bars_.size() >= most_bars) {
    return;
  }
  const double fraction = std::min(bar->count.done / bar->count.total, 1.0);
  History& history = bars_.try_emplace(identity_of(*bar), History{epoch_}).first->second;
  // tqdm moves up again after an inner bar, except when it has finished it.
  if (has(raw, "\x1b[A") || (history.is_nested && fraction == 1)) {
    history.is_nested = true;
    return;
  }
  // Several processes may draw the same bar, a little apart.
  const double before = std::exchange(history.fraction, fraction);
  const bool has_restarted = fraction < before - (before == 1 && epochs_ > 0 ? 0 : 0.5);
  const bool is_of_one_epoch = has_restarted || (epoch && !counts_epochs);
  history.repeats = history.repeats || is_of_one_epoch;
  // Without a terminal, or in a short epoch, a bar may show only when it is full.
  history.was_partial = history.was_partial || fraction < 1;
  // A bar that goes on into a later epoch is that of the whole.
  const bool spans_epochs =
      !history.repeats && (counts_epochs || (history.first_epoch != epoch_ && history.was_partial));
  if (epochs_ > 0 && !spans_epochs) {
    // A bar for validation may follow that for training.
    most_of_epoch_ = std::max(most_of_epoch_, fraction);
    progress_ = std::min((epoch_ - epoch_base_ + most_of_epoch_) / epochs_, 1.0);
  } else if (!history.repeats) {
    progress_ = fraction;
  } else if (is_of_one_epoch) {
    progress_.reset();
  }
}

}  // namespace jobq::workers
