#include "queue/store/database.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <thread>
#include <unordered_map>
#include <utility>

#include <SQLiteCpp/Database.h>
#include <SQLiteCpp/Statement.h>
#include <sqlite3.h>

#include "base/errors.hpp"

namespace jobq::store {
namespace {

using namespace std::chrono_literals;
using Stopwatch = std::chrono::steady_clock;

/// Runs a call into SQLiteCpp, and throws our own kinds of error in place of its one.
template <typename Call>
auto translating_errors(sqlite3* handle, Call call) {
  try {
    return call();
  } catch (const SQLite::Exception& error) {
    const int reason = sqlite3_system_errno(handle);
    const int code = error.getErrorCode() & 0xff;
    if (code == SQLITE_BUSY || code == SQLITE_PROTOCOL) {
      throw BusyError("the queue is locked by another process");
    }
    if (code == SQLITE_FULL || ((code == SQLITE_IOERR || code == SQLITE_CANTOPEN) &&
                                (reason == ENOSPC || reason == EDQUOT))) {
      throw DiskFullError("the queue's disk is full; free some space, or run 'jq prune'");
    }
    if (code == SQLITE_NOTADB) {
      throw NotADatabaseError(error.what());
    }
    throw StoreError(std::string("the queue's database failed: ") + error.what());
  }
}

struct Binder {
  SQLite::Statement& statement;
  int index;

  void operator()(std::monostate /*null*/) const { statement.bind(index); }
  void operator()(std::int64_t number) const { statement.bind(index, number); }
  void operator()(double number) const { statement.bind(index, number); }
  void operator()(std::string_view text) const { statement.bind(index, std::string(text)); }
  void operator()(Blob blob) const {
    statement.bind(index, blob.bytes.empty() ? "" : blob.bytes.data(),
                   static_cast<int>(blob.bytes.size()));
  }
};

/// Remembers where its parameters and columns are. Searching for their names each time would be a
/// fifth of the cost of a statement.
class Prepared : public SQLite::Statement {
 public:
  Prepared(SQLite::Database& sqlite, std::string_view sql)
      : Statement(sqlite, std::string(sql)), handle_(sqlite.getHandle()) {}

  [[nodiscard]] sqlite3* handle() const { return handle_; }

  void bind_all(std::span<const Binding> bindings) {
    indexes_.resize(bindings.size());
    for (std::size_t place = 0; place < bindings.size(); ++place) {
      auto& [name, index] = indexes_[place];
      if (name != bindings[place].name) {
        name = bindings[place].name;
        index = getIndex(name.c_str());
      }
      std::visit(Binder{.statement = *this, .index = index}, bindings[place].value.value);
    }
  }

  void bind_run(const RunId& run) {
    const std::array<std::int64_t, 3> values{run.task, run.attempt, run.rank};
    for (std::size_t place = 0; place < values.size(); ++place) {
      if (const int index = run_indexes_.at(place); index != 0) {
        bind(index, values.at(place));
      }
    }
  }

  int column_index(std::string_view name) {
    const auto known = std::ranges::find(columns_, name, &Place::first);
    return known != columns_.end()
               ? known->second
               : columns_.emplace_back(name, getColumnIndex(std::string(name).c_str())).second;
  }

 private:
  using Place = std::pair<std::string, int>;
  sqlite3* handle_;
  std::vector<Place> indexes_;
  /// Zero for one that the statement lacks.
  std::array<int, 3> run_indexes_{getIndex(":task"), getIndex(":attempt"), getIndex(":rank")};
  std::vector<Place> columns_;
};

Prepared& as_prepared(SQLite::Statement& statement) {
  // NOLINTNEXTLINE(*-static-cast-downcast): Database makes no other kind.
  return static_cast<Prepared&>(statement);
}

SQLite::Column column_of(SQLite::Statement& statement, std::string_view name) {
  return statement.getColumn(as_prepared(statement).column_index(name));
}

struct TextHash : std::hash<std::string_view> {
  using is_transparent = void;  // NOLINT(readability-identifier-naming)
};

/// Counting its memory would take a lock for every allocation.
void configure_sqlite() {
  [[maybe_unused]] static const int once = sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
}

}  // namespace

struct Database::Connection {
  Connection(const fs::path& file, Patience waiting)
      : sqlite(file.string(), SQLite::OPEN_READWRITE | SQLite::OPEN_NOMUTEX),
        patience(std::move(waiting)) {
    sqlite3_busy_handler(
        sqlite.getHandle(),
        [](void* self, int tries) { return static_cast<Connection*>(self)->wait(tries) ? 1 : 0; },
        this);
  }

  /// SQLite's own handler backs off to 100 ms, by when a busy neighbour has the lock again, so a
  /// writer can starve. This one keeps trying at short, uneven intervals.
  bool wait(int tries) {
    const Stopwatch::time_point now = Stopwatch::now();
    if (tries == 0) {
      waiting_since = now;
    }
    const Stopwatch::duration waited = now - waiting_since;
    if (patience.limit && waited >= *patience.limit) {
      return false;
    }
    if (waited >= 2s && patience.on_long_wait) {
      std::exchange(patience.on_long_wait, nullptr)();
    }
    const auto longest = tries < 20 ? 300us : 3000us;
    std::this_thread::sleep_for(50us + now.time_since_epoch() % longest);
    return true;
  }

  /// Empties the WAL if no one is in the way. If someone is, a later call will do it. Returns how
  /// many pages the WAL has.
  int checkpoint(int mode) {
    const std::optional<Millis> limit = std::exchange(patience.limit, 0ms);
    int pages = 0;
    sqlite3_wal_checkpoint_v2(sqlite.getHandle(), "main", mode, &pages, nullptr);
    patience.limit = limit;
    return pages;
  }

  /// The next process to open an unused queue reads the whole WAL, so it must stay short. After a
  /// checkpoint, this connection's write starts the WAL over in place, and syncing blocks that the
  /// file already has takes half as long as syncing new ones.
  void shorten_wal_before_first_write() {
    constexpr int only_count = -1;  // SQLITE_CHECKPOINT_NOOP, which SQLite before 3.51 refuses.
    constexpr int short_enough = 80;
    if (!std::exchange(has_written, true) && checkpoint(only_count) > short_enough) {
      checkpoint(SQLITE_CHECKPOINT_PASSIVE);
    }
  }

  SQLite::Database sqlite;
  /// Idle statements by their text. A query takes one out for as long as its Rows live.
  using Idle = std::vector<std::unique_ptr<Prepared>>;
  std::unordered_map<std::string, Idle, TextHash, std::equal_to<>> statements;
  Patience patience;
  Stopwatch::time_point waiting_since;
  int wal_pages = 0;
  bool has_written = false;
};

/// SQLite's limit. Users are told a lower one, as drafts and copies have longer names.
constexpr std::size_t longest_path = 504;

Database::Database(const fs::path& file, Patience patience)
    : connection_(translating_errors(nullptr, [&] {
        if (file.native().size() > longest_path) {
          throw UsageError("SQLite cannot open a file whose path is as long as '" + file.string() +
                           "'; choose one of at most 470 bytes");
        }
        configure_sqlite();
        return std::make_unique<Connection>(file, std::move(patience));
      })) {}

Database::~Database() {
  // Checkpointing at every close would double the cost of `jq enqueue`.
  constexpr int most_pages_left_behind = 200;
  if (connection_->wal_pages > most_pages_left_behind) {
    connection_->checkpoint(SQLITE_CHECKPOINT_TRUNCATE);
  }
}

void Database::use_wal() {
  // Switching needs an exclusive lock, and SQLite does not call the busy handler for all of it.
  for (int tries = 1;; ++tries) {
    try {
      Rows mode = query("PRAGMA journal_mode = WAL");
      if (!mode.next() || mode.text("journal_mode") != "wal") {
        throw StoreError("this file system cannot hold a queue; put it on a local disk");
      }
      break;
    } catch (const BusyError&) {
      if (!connection_->wait(tries - 1)) {
        throw;
      }
    }
  }
  run_script(R"sql(
      PRAGMA synchronous = FULL;
      PRAGMA foreign_keys = ON;
      PRAGMA temp_store = MEMORY;
      PRAGMA journal_size_limit = 8388608)sql");

  sqlite3* handle = connection_->sqlite.getHandle();
  sqlite3_db_config(handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  sqlite3_wal_hook(
      handle,
      [](void* self, sqlite3*, const char*, int pages) {
        static_cast<Connection*>(self)->wal_pages = pages;
        // Several busy writers never leave the WAL alone long enough for it to start over by
        // itself, so past a second threshold the checkpoint briefly keeps them out.
        if (pages > 1000) {
          static_cast<Connection*>(self)->checkpoint(pages > 2000 ? SQLITE_CHECKPOINT_TRUNCATE
                                                                  : SQLITE_CHECKPOINT_PASSIVE);
        }
        return SQLITE_OK;
      },
      connection_.get());
}

Rows Database::query(std::string_view sql, std::span<const Binding> bindings) {
  return translating_errors(connection_->sqlite.getHandle(), [&] {
    auto& statements = connection_->statements;
    const auto found = statements.find(sql);
    Connection::Idle& idle =
        found != statements.end() ? found->second : statements[std::string(sql)];
    if (idle.empty()) {
      idle.push_back(std::make_unique<Prepared>(connection_->sqlite, sql));
    }
    Prepared* prepared = idle.back().release();
    idle.pop_back();
    Rows rows({prepared, [&idle](Prepared* used) {
                 used->tryReset();
                 used->clearBindings();
                 idle.emplace_back(used);
               }});
    prepared->bind_all(bindings);
    return rows;
  });
}

Rows Database::query(std::string_view sql, const RunId& id, Bindings more) {
  Rows rows = query(sql, more);
  as_prepared(*rows.statement_).bind_run(id);
  return rows;
}

int Database::finish(Rows rows) {
  while (rows.next()) {
  }
  return connection_->sqlite.getChanges();
}

std::vector<std::int64_t> Database::integers(std::string_view sql, Bindings bindings) {
  std::vector<std::int64_t> numbers;
  for (Rows rows = query(sql, bindings); rows.next();) {
    numbers.push_back(rows.statement_->getColumn(0).getInt64());
  }
  return numbers;
}

std::vector<std::string> Database::texts(std::string_view sql, Bindings bindings) {
  std::vector<std::string> texts;
  for (Rows rows = query(sql, bindings); rows.next();) {
    texts.push_back(rows.statement_->getColumn(0).getString());
  }
  return texts;
}

std::optional<std::int64_t> Database::integer(std::string_view sql, Bindings bindings) {
  return first_integer(query(sql, bindings));
}

std::optional<std::int64_t> Database::integer(std::string_view sql, const RunId& id,
                                              Bindings more) {
  return first_integer(query(sql, id, more));
}

std::optional<std::int64_t> Database::first_integer(Rows rows) {
  if (!rows.next() || rows.statement_->isColumnNull(0)) {
    return std::nullopt;
  }
  return rows.statement_->getColumn(0).getInt64();
}

void Database::run_script(const char* sql) {
  translating_errors(connection_->sqlite.getHandle(), [&] { connection_->sqlite.exec(sql); });
}

std::int64_t Database::last_id() const {
  return connection_->sqlite.getLastInsertRowid();
}

bool Database::has_moved() const {
  int moved = 0;
  sqlite3_file_control(connection_->sqlite.getHandle(), "main", SQLITE_FCNTL_HAS_MOVED, &moved);
  return moved != 0;
}

bool Rows::next() {
  return translating_errors(as_prepared(*statement_).handle(),
                            [&] { return statement_->executeStep(); });
}

std::int64_t Rows::integer(const char* column) const {
  return column_of(*statement_, column).getInt64();
}

std::string Rows::text(const char* column) const {
  return column_of(*statement_, column).getString();
}

bool Rows::is_null(const char* column) const {
  return column_of(*statement_, column).isNull();
}

int Rows::column_count() const {
  return statement_->getColumnCount();
}

std::string Rows::column_name(int index) const {
  return statement_->getColumnName(index);
}

Rows::Cell Rows::cell(int index) const {
  const SQLite::Column column = statement_->getColumn(index);
  if (column.isNull()) {
    return {};
  }
  if (column.isInteger()) {
    return column.getInt64();
  }
  return column.isFloat() ? Cell(column.getDouble()) : Cell(column.getString());
}

Transaction::SuspendGuard::SuspendGuard() {
  sigset_t suspend{};
  sigemptyset(&suspend);
  sigaddset(&suspend, SIGTSTP);
  pthread_sigmask(SIG_BLOCK, &suspend, &previous);
}

Transaction::SuspendGuard::~SuspendGuard() {
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
}

Transaction::Transaction(Database& database) : database_(database) {
  database_.connection_->shorten_wal_before_first_write();
  database_.run("BEGIN IMMEDIATE");
}

Transaction::~Transaction() {
  SQLite::Database& sqlite = database_.connection_->sqlite;
  if (sqlite3_get_autocommit(sqlite.getHandle()) == 0) {
    sqlite.tryExec("ROLLBACK");
  }
}

void Transaction::commit() {
  database_.run("COMMIT");
}

std::string sqlite_version() {
  return sqlite3_libversion();
}

}  // namespace jobq::store
