#include "queue/store/upkeep/backup.hpp"

#include <fcntl.h>

#include <format>
#include <system_error>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "queue/storage/file_marks.hpp"
#include "queue/store/upkeep/audit.hpp"

namespace jobq::store {
namespace {

bool is_backup(const fs::path& file) {
  try {
    return fs::is_regular_file(file) &&
           Database(file, {}).integer("PRAGMA application_id") == storage::backup_mark;
  } catch (const StoreError&) {
    return false;
  }
}

void require_free(const storage::QueuePaths& queue, const fs::path& file, bool replace) {
  const std::string name = quote(file.string());
  for (const char* suffix : {"", "-wal", "-shm", "-journal"}) {
    // Merely to open one of these would drop this process's locks on the queue.
    if (file == queue.database().string() + suffix) {
      throw UsageError(name + " is part of the queue itself; name another file");
    }
  }
  if (!fs::is_directory(file.parent_path())) {
    throw UsageError("there is no folder " + quote(file.parent_path().string()) +
                     "; make it first");
  }
  if (!fs::exists(file)) {
    return;
  }
  if (!is_backup(file)) {
    throw UsageError(name + " exists, and is not a backup; name a new file");
  }
  if (!replace) {
    throw UsageError(name + " is an earlier backup; name a new file, or add --force to replace it");
  }
}

std::int64_t write_checked(Store& store, const fs::path& draft) {
  copy_database(store.database(), draft, storage::backup_mark);
  Database copy(draft, {});
  if (const std::vector<std::string> damage = find_damage(copy); !damage.empty()) {
    throw StoreError("the queue is damaged: " + damage.front());
  }
  return copy.integer("SELECT sum(tasks) FROM jq_tally").value();
}

}  // namespace

void copy_database(Database& database, const fs::path& file, std::int64_t mark) {
  File::open(file, O_WRONLY | O_CREAT | O_EXCL, 0600);  // It holds submitters' environments.
  database.run("VACUUM INTO :file", {{":file", file.string()}});
  Database(file, {}).run_script(std::format("PRAGMA application_id = {}", mark).c_str());
}

std::int64_t back_up(Store& store, const fs::path& file, bool replace) {
  const fs::path target = fs::weakly_canonical(fs::absolute(file));
  require_free(store.paths(), target, replace);
  const fs::path draft = target.string() + ".partial-" + random_name();
  const auto give_up = [&](std::string_view why) {
    remove_tree(draft);
    return UserError("made no backup in " + quote(target.string()) + ": " + std::string(why));
  };
  try {
    const std::int64_t tasks = write_checked(store, draft);
    sync_path(draft);
    fs::rename(draft, target);
    sync_path(target.parent_path());
    return tasks;
  } catch (const DiskFullError&) {
    throw give_up("that disk is full; free some space, or name a file on another");
  } catch (const StoreError& error) {
    throw give_up(std::string(error.what()) + "; see 'jq doctor'");
  } catch (const std::system_error& error) {
    throw give_up(error.code().message() + "; name a file in a folder that you can write to");
  }
}

}  // namespace jobq::store
