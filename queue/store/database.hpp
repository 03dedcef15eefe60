#pragma once

#include <concepts>
#include <csignal>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/clock.hpp"
#include "base/file.hpp"
#include "queue/model/ids.hpp"
#include "queue/model/state.hpp"

namespace SQLite {  // NOLINT(readability-identifier-naming)
class Statement;
}

namespace jobq::store {

struct Blob {
  std::string_view bytes;
};

/// A value for a parameter of a statement. Text is not copied until it is bound.
struct SqlValue {
  // NOLINTBEGIN(*-explicit-constructor): these exist so that call sites need no conversions.
  SqlValue(std::nullopt_t /*null*/) {}
  SqlValue(std::integral auto number) : value(static_cast<std::int64_t>(number)) {}
  SqlValue(double number) : value(number) {}
  SqlValue(const char* text) : value(std::string_view(text)) {}
  SqlValue(std::string_view text) : value(text) {}
  SqlValue(const std::string& text) : value(std::string_view(text)) {}
  SqlValue(Blob blob) : value(blob) {}
  SqlValue(Millis duration) : value(duration.count()) {}
  SqlValue(Instant time) : value(time.time_since_epoch().count()) {}
  SqlValue(NamedEnum auto named) : value(name_of(named)) {}
  template <typename T>
  SqlValue(const std::optional<T>& maybe) : SqlValue(maybe ? SqlValue(*maybe) : std::nullopt) {}
  // NOLINTEND(*-explicit-constructor)

  std::variant<std::monostate, std::int64_t, double, std::string_view, Blob> value;
};

inline SqlValue null_if_empty(std::string_view text) {
  return text.empty() ? SqlValue(std::nullopt) : SqlValue(text);
}

struct Binding {
  /// With its colon.
  const char* name;
  SqlValue value;
};

using Bindings = std::initializer_list<Binding>;

/// The rows of a running query. It holds a read snapshot while it lives, so never keep one while
/// printing or waiting.
class Rows {
 public:
  /// Moves to the next row, or to the first; false at the end.
  bool next();

  /// NULL reads as 0 or as empty text.
  [[nodiscard]] std::int64_t integer(const char* column) const;
  [[nodiscard]] int small(const char* column) const { return static_cast<int>(integer(column)); }
  [[nodiscard]] bool flag(const char* column) const { return integer(column) != 0; }
  [[nodiscard]] Millis duration(const char* column) const { return Millis(integer(column)); }
  [[nodiscard]] Instant time(const char* column) const { return Instant(duration(column)); }
  [[nodiscard]] std::string text(const char* column) const;
  template <NamedEnum Enum>
  [[nodiscard]] Enum named(const char* column) const {
    return from_name<Enum>(text(column)).value();  // NOLINT(bugprone-unchecked-optional-access)
  }

  [[nodiscard]] bool is_null(const char* column) const;
  /// `row.maybe(&Rows::small, "keep")` is nullopt for NULL.
  template <typename T>
  [[nodiscard]] std::optional<T> maybe(T (Rows::*read)(const char*) const,
                                       const char* column) const {
    return is_null(column) ? std::nullopt : std::optional((this->*read)(column));
  }

  /// For callers that pass on whatever a view has.
  using Cell = std::variant<std::monostate, std::int64_t, double, std::string>;
  [[nodiscard]] int column_count() const;
  [[nodiscard]] std::string column_name(int index) const;
  [[nodiscard]] Cell cell(int index) const;

 private:
  friend class Database;
  explicit Rows(std::shared_ptr<SQLite::Statement> statement) : statement_(std::move(statement)) {}

  std::shared_ptr<SQLite::Statement> statement_;
};

/// What to do while another process holds the write lock.
struct Patience {
  /// After this long, BusyError. Unset waits for ever.
  std::optional<Millis> limit;
  /// Called once a wait has lasted two seconds, to tell the user.
  std::function<void()> on_long_wait;
};

/// A connection, for one thread at a time. Statements are prepared once and kept.
/// Failures throw StoreError or one of its kinds.
class Database {
 public:
  Database(const fs::path& file, Patience patience);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  [[nodiscard]] Rows query(std::string_view sql, std::span<const Binding> bindings);
  [[nodiscard]] Rows query(std::string_view sql, Bindings bindings = {}) {
    return query(sql, std::span(bindings));
  }

  /// Runs a statement to its end, and returns how many rows it changed.
  int run(std::string_view sql, Bindings bindings = {}) { return finish(query(sql, bindings)); }

  /// The first column of every row.
  std::vector<std::int64_t> integers(std::string_view sql, Bindings bindings = {});
  std::vector<std::string> texts(std::string_view sql, Bindings bindings = {});
  /// The first column of the first row; nullopt if there is no row, or it is NULL.
  std::optional<std::int64_t> integer(std::string_view sql, Bindings bindings = {});
  bool exists(std::string_view sql, Bindings bindings = {}) { return query(sql, bindings).next(); }

  /// These also bind whichever of :task, :attempt and :rank the statement has.
  [[nodiscard]] Rows query(std::string_view sql, const RunId& id, Bindings more = {});
  int run(std::string_view sql, const RunId& id, Bindings more = {}) {
    return finish(query(sql, id, more));
  }
  std::optional<std::int64_t> integer(std::string_view sql, const RunId& id, Bindings more = {});
  bool exists(std::string_view sql, const RunId& id, Bindings more = {}) {
    return query(sql, id, more).next();
  }

  /// Any number of statements, without parameters.
  void run_script(const char* sql);

  [[nodiscard]] std::int64_t last_id() const;

  /// Whether the file has been deleted or renamed since it was opened.
  [[nodiscard]] bool has_moved() const;

  /// Turns on the WAL and its upkeep. Until then, nothing has been written to the file.
  void use_wal();

 private:
  friend class Transaction;
  struct Connection;

  int finish(Rows rows);
  static std::optional<std::int64_t> first_integer(Rows rows);

  std::unique_ptr<Connection> connection_;
};

/// Holds the write lock, and rolls back unless committed. Ctrl-Z is put off while it lives: a
/// suspended writer would stop the whole queue.
class Transaction {
 public:
  explicit Transaction(Database& database);
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  ~Transaction();

  /// On return the changes are on disk.
  void commit();

 private:
  struct SuspendGuard {
    SuspendGuard();
    ~SuspendGuard();
    sigset_t previous{};
  };

  SuspendGuard guard_;
  Database& database_;
};

/// While it lives, all queries see the same state of the queue. Nestable.
class Snapshot {
 public:
  // A statement that has not run to its end keeps the connection's read transaction open.
  explicit Snapshot(Database& database) : open_(database.query("SELECT 1 FROM jq_tally")) {
    open_.next();
  }

 private:
  Rows open_;
};

/// Of the library in use, such as "3.53.4".
std::string sqlite_version();

}  // namespace jobq::store
