#include "jobs/ml/data/table_file.hpp"

#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "jobs/ml/data/parts.hpp"
#include "jobs/ml/error.hpp"
#include "jobs/ml/formats/gzip.hpp"
#include "jobs/ml/log.hpp"

namespace jobq::ml {
namespace {

/// The rows that have a target, as the training set, and the others.
Dataset by_target(const CsvTable& table, bool keeps_unlabelled) {
  const Examples all{.shape = {std::ssize(table.features)},
                     .values = table.values,
                     .targets = table.targets,
                     .numbers = table.row_numbers};
  std::vector<std::int64_t> labelled;
  std::vector<std::int64_t> unlabelled;
  for (std::int64_t row = 0; const float target : all.targets) {
    (std::isnan(target) ? unlabelled : labelled).push_back(row++);
  }
  Dataset data{.train = all.subset(labelled)};
  if (keeps_unlabelled) {
    data.unlabelled = all.subset(unlabelled);
    data.unlabelled.targets.assign(unlabelled.size(), 0);
  }
  return data;
}

}  // namespace

Dataset load_table(const DataSpec& spec) {
  std::string bytes = read_unpacked(spec.source);
  return naming_file(spec.source, [&] {
    CsvTable table = parse_csv_table(std::move(bytes), spec.csv);
    for (const std::string& warning : table.warnings) {
      say("Warning: ", spec.source, ": ", warning);
    }
    Dataset data = with_all_parts(by_target(table, !spec.csv.needs_target), spec);
    const TableEncoder encoder(
        table, data.train,
        {.categories = spec.csv.categories.value_or(Categories()), .fill = spec.fill});
    for (const std::string& line : encoder.describe(table.values)) {
      say(line);
    }
    for (Examples* part : {&data.train, &data.validation, &data.test, &data.unlabelled}) {
      encoder.encode(*part);
    }
    data.encoding = encoder.encoding();
    data.features = std::move(table.features);
    data.labels = std::move(table.labels);
    return data;
  });
}

}  // namespace jobq::ml
