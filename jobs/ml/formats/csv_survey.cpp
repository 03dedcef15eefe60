#include "jobs/ml/formats/csv_survey.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <unordered_set>

#include "base/text.hpp"
#include "jobs/ml/formats/csv_number.hpp"
#include "jobs/ml/formats/text.hpp"

namespace jobq::ml {
namespace {

/// So few different values are categories, whatever they look like.
constexpr std::size_t few_values = 20;

bool is_one_of(std::string_view cell, const auto& spellings) {
  return std::ranges::find(spellings, lowercase(cell)) != spellings.end();
}

struct Census {
  std::size_t filled = 0;
  std::size_t names = 0;
  std::size_t words = 0;  ///< The names that do not start like a number, as "5 kg" does.
  std::unordered_set<std::string> different_words;
  std::unordered_set<std::string> different_others;

  void add(std::string_view cell) {
    if (is_missing_number(cell)) {
      return;
    }
    const bool is_word = is_name(cell) && cell.find_first_of("0123456789+-.") != 0;
    ++filled;
    names += is_name(cell) ? 1 : 0;
    words += is_word ? 1 : 0;
    (is_word ? different_words : different_others).insert(name_key(cell));
  }

  [[nodiscard]] ColumnKind kind() const {
    // Too many to be typos, as where only some ticket numbers have a prefix.
    const bool has_codes = 2 * different_words.size() >= few_values && 10 * words > filled;
    const bool has_quantities =
        different_others.size() > few_values || different_others.size() == filled;
    if (!has_codes && (2 * names <= filled || has_quantities)) {
      return ColumnKind::numbers;
    }
    const std::size_t different = different_words.size() + different_others.size();
    const bool repeats = different > few_values ? 2 * different <= filled : different < filled;
    return repeats ? ColumnKind::categories : ColumnKind::free_text;
  }
};

}  // namespace

bool is_gap(std::string_view cell) {
  constexpr std::array<std::string_view, 10> spellings = {"",  "na", "n/a",  "nan",  "null",
                                                          "?", "-",  "#n/a", "<na>", "\\n"};
  return is_one_of(cell, spellings);
}

bool is_missing_number(std::string_view cell) {
  constexpr std::array<std::string_view, 5> spellings = {"none", "missing", "n.a.", ".", "--"};
  return is_gap(cell) || is_one_of(cell, spellings);
}

bool is_name(std::string_view cell) {
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  const bool has_digit = std::ranges::any_of(cell, [](char c) { return c >= '0' && c <= '9'; });
  return (!has_digit || std::ranges::any_of(cell, is_letter)) && !read_number(cell).any();
}

std::vector<ColumnKind> survey_columns(const CsvRows& header, const CsvColumns& columns) {
  const std::vector<std::size_t>& features = columns.features();
  std::vector<ColumnKind> kinds(features.size(), ColumnKind::empty);
  // Counting different values is slow, so a first pass finds the columns that have any text.
  std::vector<std::size_t> doubtful;
  for (CsvRows rows = header; columns.next_row(rows);) {
    for (std::size_t i = 0; i < features.size(); ++i) {
      const std::string& cell = rows.cells()[features[i]];
      const bool is_news =
          kinds[i] == ColumnKind::empty || (kinds[i] == ColumnKind::numbers && is_name(cell));
      if (is_news && !is_missing_number(cell)) {
        kinds[i] = is_name(cell) ? ColumnKind::categories : ColumnKind::numbers;
        doubtful.insert(doubtful.end(), is_name(cell) ? 1 : 0, i);
      }
    }
  }
  std::vector<Census> censuses(doubtful.size());
  for (CsvRows rows = header; !doubtful.empty() && columns.next_row(rows);) {
    for (std::size_t i = 0; i < doubtful.size(); ++i) {
      censuses[i].add(rows.cells()[features[doubtful[i]]]);
    }
  }
  for (std::size_t i = 0; i < doubtful.size(); ++i) {
    kinds[doubtful[i]] = censuses[i].kind();
  }
  return kinds;
}

}  // namespace jobq::ml
