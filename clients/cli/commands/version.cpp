#include <format>

#include "base/installation.hpp"
#include "base/terminal/script_output.hpp"
#include "clients/cli/command_table.hpp"
#include "queue/store/schema.hpp"
#include "queue/store/store.hpp"

namespace jobq::cli {
namespace {

int version(const Arguments& arguments, Context& /*context*/) {
  if (arguments.has("json")) {
    print_json(json_object({{"version", JsonValue::string(std::string(jobq_version()))},
                            {"schema", json_integer(store::schema_version())},
                            {"sqlite", JsonValue::string(store::sqlite_version())}}));
  } else {
    print_value(std::format("jobq {} (schema {}, SQLite {})", jobq_version(),
                            store::schema_version(), store::sqlite_version()));
  }
  return 0;
}

}  // namespace

Command version_command() {
  return {.syntax = {.name = "version",
                     .summary = "print the versions of jobq, its schema and SQLite",
                     .options = {json_option()},
                     .examples = {{"jq version", "'jq --version' is the JSON processor's"}}},
          .run = version};
}

}  // namespace jobq::cli
