#include "clients/cli/display/leader_table.hpp"

#include "base/terminal/table.hpp"
#include "clients/display/formats.hpp"

namespace jobq::cli {

std::string leader_table(const display::Standing& standing, const Screen& screen) {
  if (standing.leaders.empty()) {
    return {};
  }
  const std::vector<JsonValue>& params = standing.leaders.front().params.items;
  std::vector<Column> columns{{.title = "TASK", .align_right = true},
                              {.title = standing.metric, .align_right = true}};
  for (const JsonValue& param : params) {
    // A number that is cut short would read as another, so its column is left out instead.
    const bool is_number = param.is(JsonValue::Kind::number);
    columns.push_back({.title = param.key,
                       .align_right = is_number,
                       .shrinks_to = is_number ? 0U : 10U,
                       .drop_order = static_cast<int>(columns.size())});
  }
  Table table(std::move(columns), screen, "  ");
  for (const display::Standing::Leader& leader : standing.leaders) {
    std::vector<Cell> cells{{std::to_string(leader.id)},
                            {display::format_number(leader.score), Colour::bold}};
    for (const JsonValue& param : params) {
      cells.push_back({display::member_of(leader.params, param.key).word()});
    }
    table.add(std::move(cells));
  }
  return table.render();
}

}  // namespace jobq::cli
