#include "jobs/ml/data/table_encoding.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "base/text.hpp"
#include "jobs/ml/error.hpp"
#include "jobs/ml/formats/text.hpp"

namespace jobq::ml {
namespace {

/// Each is an input of every row, so rare ones would fill the memory and teach nothing.
constexpr std::size_t most_categories = 100;

/// In its own letter case first, as a header's names are looked up. Null if there is none.
template <typename Value>
const Value* entry_for(const std::map<std::string, Value>& entries, const std::string& column) {
  auto found = entries.find(column);
  if (found == entries.end()) {
    found = std::ranges::find(entries, name_key(column),
                              [](const auto& entry) { return name_key(entry.first); });
  }
  return found == entries.end() ? nullptr : &found->second;
}

/// Those that are not missing.
std::vector<float> values_in(const Examples& rows, std::size_t column) {
  std::vector<float> values;
  for (std::size_t i = column; i < rows.values.size();
       i += static_cast<std::size_t>(rows.shape[0])) {
    if (!std::isnan(rows.values[i])) {
      values.push_back(rows.values[i]);
    }
  }
  return values;
}

float median_of(std::vector<float> values) {
  const auto middle = values.begin() + (std::ssize(values) / 2);
  std::ranges::nth_element(values, middle);
  return values.empty() ? 0 : *middle;
}

/// Sorted.
std::vector<std::string> commonest_texts(const std::vector<std::string>& texts,
                                         const std::vector<float>& indexes) {
  std::vector<std::int64_t> counts(texts.size());
  for (const float index : indexes) {
    ++counts[static_cast<std::size_t>(index)];
  }
  std::vector<std::size_t> order(texts.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](std::size_t i) { return counts[i] == 0; });
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t i) { return counts[i]; });
  std::vector<std::string> chosen(std::min(order.size(), most_categories));
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    chosen[i] = texts[order[i]];
  }
  std::ranges::sort(chosen);
  return chosen;
}

std::vector<std::size_t> places_among(const std::vector<std::string>& categories,
                                      const std::vector<std::string>& texts) {
  std::unordered_map<std::string, std::size_t> place_of;
  for (std::size_t i = 0; i < categories.size(); ++i) {
    place_of.emplace(category_key(categories[i]), i);
  }
  std::vector<std::size_t> places(texts.size());
  std::ranges::transform(texts, places.begin(), [&](const std::string& text) {
    return place_of.try_emplace(category_key(text), categories.size()).first->second;
  });
  return places;
}

}  // namespace

std::int64_t TableEncoding::category_count() const {
  std::int64_t count = 0;
  for (const auto& [column, names] : categories) {
    count += std::ssize(names);
  }
  return count;
}

TableEncoder::TableEncoder(const CsvTable& table, const Examples& train, const TableEncoding& given)
    : columns_(table.features.size()) {
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    Column& column = columns_[i];
    column.name = table.features[i];
    if (!table.texts.contains(i)) {
      const float* fill = entry_for(given.fill, column.name);
      column.fill = fill != nullptr ? *fill : median_of(values_in(train, i));
      column.offset = width_++;
    }
  }
  for (const auto& [i, texts] : table.texts) {
    Column& column = columns_[i];
    const auto* known = entry_for(given.categories, column.name);
    column.has_categories = true;
    column.categories = known != nullptr ? *known : commonest_texts(texts, values_in(train, i));
    column.category_of_text = places_among(column.categories, texts);
    column.offset = std::exchange(width_, width_ + column.categories.size());
  }
  if (width_ == 0) {
    throw Error("its training rows have no value to learn from");
  }
}

TableEncoding TableEncoder::encoding() const {
  TableEncoding encoding;
  for (const Column& column : columns_) {
    if (column.has_categories) {
      encoding.categories[column.name] = column.categories;
    } else {
      encoding.fill[column.name] = column.fill;
    }
  }
  return encoding;
}

void TableEncoder::encode(Examples& rows) const {
  std::vector<float> inputs(rows.targets.size() * width_);
  auto value = rows.values.begin();
  for (std::size_t start = 0; start < inputs.size(); start += width_) {
    for (const Column& column : columns_) {
      if (!column.has_categories) {
        inputs[start + column.offset] = std::isnan(*value) ? column.fill : *value;
      } else if (!std::isnan(*value)) {
        const std::size_t category = column.category_of_text[static_cast<std::size_t>(*value)];
        if (category < column.categories.size()) {
          inputs[start + column.offset + category] = 1;
        }
      }
      ++value;
    }
  }
  rows.shape = {static_cast<std::int64_t>(width_)};
  rows.values = std::move(inputs);
}

std::vector<std::string> TableEncoder::describe(const std::vector<float>& values) const {
  std::vector<std::int64_t> counts(columns_.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Column& column = columns_[i % columns_.size()];
    const bool is_unknown =
        column.has_categories && !std::isnan(values[i]) &&
        column.category_of_text[static_cast<std::size_t>(values[i])] == column.categories.size();
    counts[i % columns_.size()] +=
        is_unknown || (!column.has_categories && std::isnan(values[i])) ? 1 : 0;
  }
  std::vector<std::string> filled;
  std::vector<std::string> unknown;
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    if (const Column& column = columns_[i]; counts[i] > 0) {
      const std::string where = concat(counts[i], " in ", quote(column.name));
      (column.has_categories ? unknown : filled)
          .push_back(column.has_categories ? where : concat(where, " with ", column.fill));
    }
  }
  std::vector<std::string> lines;
  if (!filled.empty()) {
    lines.push_back("Filling missing numbers: " + listed(filled));
  }
  if (!unknown.empty()) {
    lines.push_back("Taking rare or new categories for missing: " + listed(unknown));
  }
  return lines;
}

}  // namespace jobq::ml
