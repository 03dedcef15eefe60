#include <format>

#include "base/terminal/script_output.hpp"
#include "base/terminal/table.hpp"
#include "base/terminal/text.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "provisioners/commands/commands.hpp"
#include "queue/storage/pool_files.hpp"
#include "queue/store/read/pools.hpp"

namespace jobq::provisioners {
namespace {

std::string dollars_if_any(double dollars) {
  return dollars > 0 ? format_dollars(dollars) : "";
}

std::string detail_of(const store::ViewRow& row, const std::string& otherwise) {
  const std::string detail = row.has("reason") && row.has("trouble")
                                 ? row.text("reason") + "; " + row.text("trouble")
                                 : row.text("reason") + row.text("trouble");
  return detail.empty() ? otherwise : detail;
}

Colour colour_of(const store::ViewRow& row) {
  const std::string state = row.text("state");
  if (state == "destroyed") {
    return Colour::dim;
  }
  return (state == "active" || state == "running") && !row.has("trouble") ? Colour::green
                                                                          : Colour::yellow;
}

std::vector<Cell> pool_cells(const store::ViewRow& row, const PoolSpec& spec) {
  const std::string cost = row.has("budget") ? format_dollars(row.number("cost")) + " of " +
                                                   format_dollars(row.number("budget"))
                                             : "";
  return {{row.text("name")},
          {row.text("provider")},
          {row.text("state"), colour_of(row)},
          {is_dial_in(spec) ? "" : std::format("{}/{}", row.text("machines"), spec.scaling.max)},
          {dollars_if_any(row.number("price_per_hour"))},
          {cost},
          {detail_of(row, is_dial_in(spec) ? "its workers dial in" : "")}};
}

std::vector<Cell> machine_cells(const store::ViewRow& row, Instant now) {
  const Millis age = row.time("destroyed_at").value_or(now) - row.time("created_at").value_or(now);
  return {{row.text("id")},
          {row.text("pool")},
          {row.text("instance")},
          {row.text("state"), colour_of(row)},
          {row.text("task")},
          {format_duration(std::max(age, Millis(0)))},
          {dollars_if_any(row.number("price_per_hour"))},
          {dollars_if_any(row.number("cost"))},
          {detail_of(row, row.text("description"))}};
}

struct Listed {
  store::ViewRow row;
  store::PoolRecord pool;
  std::vector<store::ViewRow> machines;
};

std::vector<Listed> read_listing(store::Store& store, const Arguments& arguments) {
  const store::Snapshot snapshot(store.database());
  if (!arguments.operands.empty()) {
    store::require_pool(store.database(), arguments.operands[0]);
  }
  std::vector<Listed> listing;
  for (const store::ViewRow& row : store::read_pool_rows(store)) {
    const std::string name = row.text("name");
    if (arguments.operands.empty() || arguments.operands[0] == name) {
      listing.push_back({.row = row,
                         .pool = store::require_pool(store.database(), name),
                         .machines = store::read_machine_rows(store, name, arguments.has("all"))});
    }
  }
  return listing;
}

void print_as_json(const std::vector<Listed>& listing) {
  JsonArrayPrinter array;
  for (const Listed& listed : listing) {
    JsonValue machines = JsonValue::array();
    for (const store::ViewRow& machine : listed.machines) {
      machines.items.push_back(machine.json);
    }
    JsonValue pool = listed.row.json;
    pool.set("machine_list", machines);
    array.add(pool);
  }
  array.finish();
}

void print_as_tables(const std::vector<Listed>& listing, Instant now) {
  const Screen screen = Screen::of(Stream::out);
  const Column price{.title = "PER HOUR", .align_right = true, .drop_order = 2};
  const Column cost{.title = "COST", .align_right = true};
  const Column detail{.title = "DETAIL", .shrinks_to = 20, .drop_order = 1};
  Table pools({{.title = "POOL"},
               {.title = "PROVIDER"},
               {.title = "STATE"},
               {.title = "MACHINES", .align_right = true},
               price,
               cost,
               detail},
              screen);
  Table machines({{.title = "MACHINE", .align_right = true},
                  {.title = "POOL", .shrinks_to = 7},
                  {.title = "INSTANCE", .shrinks_to = 10},
                  {.title = "STATE"},
                  {.title = "TASK", .align_right = true, .drop_order = 3},
                  {.title = "AGE", .align_right = true, .drop_order = 4},
                  price,
                  cost,
                  detail},
                 screen);
  for (const Listed& listed : listing) {
    pools.add(pool_cells(listed.row, listed.pool.spec));
    for (const store::ViewRow& machine : listed.machines) {
      machines.add(machine_cells(machine, now));
    }
  }
  const std::string below = machines.render();
  print(pools.render() + (below.empty() ? "" : '\n' + below));
}

}  // namespace

int list_command(const Invocation& call) {
  store::Store store(call.paths());
  const std::vector<Listed> listing = read_listing(store, call.arguments);
  if (call.arguments.has("json")) {
    print_as_json(listing);
    return 0;
  }
  print_as_tables(listing, store.clock().now());
  if (!call.arguments.operands.empty()) {
    print('\n' + printable_lines(join(listing.front().pool.words, "\n")) + '\n');
  }
  if (listing.empty()) {
    note("there is no pool; add one with 'jq pool add'");
  } else if (!storage::is_reconciler_running(store.paths())) {
    note("'jq pool run' is not running, so no machine is made or destroyed");
  }
  return 0;
}

}  // namespace jobq::provisioners
