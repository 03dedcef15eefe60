#include "jobs/training/predictions.hpp"

#include <algorithm>
#include <iomanip>
#include <utility>

#include <jobq/json.hpp>

#include "base/csv.hpp"
#include "base/text.hpp"
#include "jobs/ml/error.hpp"
#include "jobs/training/copies.hpp"

namespace jobq::training {
namespace {

constexpr std::size_t most_classes_in_a_file = 1000;
constexpr std::size_t most_classes_in_a_log = 20;

/// With as few digits as give the same float.
std::string shortest(float number) {
  return task::Json(number).text();
}

/// A TorchScript model may have more outputs than the data has names.
std::string class_name(const ml::Dataset& data, std::size_t index) {
  return index < data.labels.size() ? data.labels[index] : std::to_string(index);
}

/// Under bce a target may be any share, and counts as the nearer class.
std::size_t class_of(float target, ml::Loss loss) {
  return loss == ml::Loss::bce ? static_cast<std::size_t>(target > 0.5)
                               : static_cast<std::size_t>(target);
}

}  // namespace

std::string predictions_csv(const ml::Dataset& data, ml::Loss loss,
                            const std::vector<Prediction>& of_test,
                            const std::vector<Prediction>& of_unlabelled) {
  const auto shown = [&](float value) {
    return data.labels.empty() ? shortest(value)
                               : csv_cell(class_name(data, static_cast<std::size_t>(value)));
  };
  std::vector<std::pair<std::int64_t, std::string>> lines;
  const auto add = [&](const ml::Examples& examples, const std::vector<Prediction>& predictions,
                       bool has_targets) {
    for (std::size_t i = 0; i < predictions.size(); ++i) {
      const auto number =
          examples.numbers.empty() ? static_cast<std::int64_t>(i) : examples.numbers[i];
      const std::string name =
          examples.files.empty()
              ? std::to_string(number)
              : csv_cell(path_as_written(examples.files[i]).value_or(examples.files[i]));
      lines.emplace_back(number, join({name, has_targets ? shown(examples.targets[i]) : "",
                                       shown(predictions[i].value)},
                                      ","));
      lines.back().second +=
          loss == ml::Loss::mse ? "" : ',' + shortest(predictions[i].probability);
    }
  };
  add(data.test, of_test, /*has_targets=*/true);
  add(data.unlabelled, of_unlabelled, /*has_targets=*/false);
  std::ranges::sort(lines);

  const char* const counted = data.features.empty() ? "index" : "row";
  std::string text = data.test.files.empty() && data.unlabelled.files.empty() ? counted : "file";
  text += loss == ml::Loss::mse ? ",target,prediction\n" : ",target,prediction,probability\n";
  for (const auto& [number, line] : lines) {
    text += line + '\n';
  }
  return text;
}

std::optional<ConfusionMatrix> ConfusionMatrix::of(const ml::Dataset& data, ml::Objective objective,
                                                   const std::vector<Prediction>& of_test) {
  if (objective.loss == ml::Loss::mse || of_test.empty()) {
    return std::nullopt;
  }
  const std::size_t classes = std::max(
      {static_cast<std::size_t>(objective.outputs), std::size_t{2},
       static_cast<std::size_t>(std::ranges::max(of_test, {}, &Prediction::value).value) + 1});
  if (classes > most_classes_in_a_file) {
    return std::nullopt;
  }
  ConfusionMatrix matrix;
  matrix.counts_.assign(classes, std::vector<std::int64_t>(classes));
  for (std::size_t i = 0; i < classes; ++i) {
    matrix.names_.push_back(class_name(data, i));
  }
  for (std::size_t i = 0; i < of_test.size(); ++i) {
    ++matrix.counts_[class_of(data.test.targets[i], objective.loss)]
                    [static_cast<std::size_t>(of_test[i].value)];
  }
  return matrix;
}

std::string ConfusionMatrix::csv() const {
  std::string text = "target";
  for (const std::string& name : names_) {
    text += ',' + csv_cell(name);
  }
  for (std::size_t row = 0; row < names_.size(); ++row) {
    text += '\n' + csv_cell(names_[row]);
    for (const std::int64_t count : counts_[row]) {
      text += ',' + std::to_string(count);
    }
  }
  return text + '\n';
}

std::vector<std::string> ConfusionMatrix::lines() const {
  if (names_.size() > most_classes_in_a_log) {
    return {};
  }
  std::int64_t largest = std::ssize(names_);
  for (const std::vector<std::int64_t>& row : counts_) {
    largest = std::max(largest, std::ranges::max(row));
  }
  const auto width = std::setw(static_cast<int>(std::to_string(largest).size()) + 2);
  std::vector<std::string> lines = {
      "Confusion, with a row for each target and a column for each prediction:",
      ml::concat(width, "")};
  for (std::size_t row = 0; row < names_.size(); ++row) {
    lines[1] += ml::concat(width, row);
    std::string line = ml::concat(width, row);
    for (const std::int64_t count : counts_[row]) {
      line += ml::concat(width, count);
    }
    lines.push_back(names_[row] == std::to_string(row) ? line : line + "  " + quote(names_[row]));
  }
  return lines;
}

}  // namespace jobq::training
