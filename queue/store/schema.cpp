#include "queue/store/schema.hpp"

#include <array>

#include "base/errors.hpp"
#include "queue/storage/file_marks.hpp"

namespace jobq::store {
namespace {

constexpr auto migrations = std::to_array<const char*>({
#include "migrations.inc"
});

}  // namespace

int schema_version() {
  return static_cast<int>(migrations.size());
}

void throw_not_a_queue(const fs::path& file, std::string_view reason) {
  throw UsageError("'" + file.string() + "' is not a jobq queue: " + std::string(reason) +
                   "; name another file with --queue or JQ_QUEUE");
}

int checked_version(Database& database, const fs::path& file) {
  // One statement, so that a queue that another process is just making is seen whole or not at all.
  Rows found = database.query(R"sql(
      SELECT application_id, user_version, EXISTS (SELECT 1 FROM sqlite_master) AS has_tables
      FROM pragma_application_id, pragma_user_version)sql");
  found.next();
  const int version = found.small("user_version");
  if (found.integer("application_id") == storage::backup_mark) {
    throw UsageError(
        "'" + file.string() +
        "' is a backup; make a queue of it with 'jq restore', or read it with sqlite3");
  }
  if (found.integer("application_id") != storage::queue_mark &&
      (found.flag("application_id") || found.flag("has_tables") || version != 0)) {
    throw_not_a_queue(file, "it is another program's SQLite database");
  }
  if (version > schema_version()) {
    throw UsageError("the queue '" + file.string() + "' has format " + std::to_string(version) +
                     ", and this jobq knows formats up to " + std::to_string(schema_version()) +
                     "; use a newer jobq");
  }
  return version;
}

void migrate(Database& database, const fs::path& file) {
  Transaction transaction(database);
  for (int version = checked_version(database, file); version < schema_version(); ++version) {
    database.run_script(migrations.at(static_cast<std::size_t>(version)));
  }
  // Pragmas take no parameters.
  database.run_script(("PRAGMA application_id = " + std::to_string(storage::queue_mark) +
                       "; PRAGMA user_version = " + std::to_string(schema_version()))
                          .c_str());
  transaction.commit();
}

}  // namespace jobq::store
