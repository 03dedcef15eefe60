#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "clients/web/data.hpp"
#include "clients/web/pages/pages.hpp"
#include "clients/web/url.hpp"
#include "queue/store/read/tasks.hpp"

// What several pages show.

namespace jobq::web {

/// On one line, and cut to `width`.
std::string brief(std::string_view text, std::size_t width = 200);

/// "1,234,567".
std::string grouped_digits(std::int64_t number);

/// Its name, else its job, else its command.
std::string title_of(const store::ViewRow& task);

/// Its state, or else its interruption or "stopped".
std::string status_word(const store::ViewRow& task);

/// For a row of a table, or a page's heading.
Data task_summary(const Visit& visit, const store::ViewRow& task);

/// For states.html: a bar, and a link to `list` for each state.
Data state_shares(const store::StateCounts& counts, const Url& list);

bool has_unfinished(const store::StateCounts& counts);

}  // namespace jobq::web
