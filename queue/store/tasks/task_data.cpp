#include "queue/store/tasks/task_data.hpp"

#include <filesystem>
#include <utility>
#include <vector>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "queue/model/data_sets.hpp"
#include "queue/model/placeholders.hpp"
#include "queue/store/columns.hpp"
#include "queue/store/runs/starts.hpp"
#include "queue/store/tasks/children.hpp"

namespace jobq::store {
namespace {

std::string column_of_kind(DataSets data, bool is_named) {
  std::erase_if(data, [&](const auto& entry) { return is_named_data(entry.first) != is_named; });
  return data.empty() ? "" : to_column(data);
}

std::string storage_folder_of(Database& db) {
  return db.texts("SELECT storage_folder FROM jq_queue").at(0);
}

/// By `--from-checkpoint`, by a placeholder, or by a path that `jq checkpoint` has printed.
std::vector<TaskId> owners_of_named_checkpoints(Database& db, TaskId task, const Program& program,
                                                const DataSets& data) {
  std::vector<TaskId> owners =
      db.integers("SELECT from_checkpoint FROM jq_task WHERE id = :id AND from_checkpoint NOT NULL",
                  {{":id", task}});
  for (const std::string& name : input_names_used(program, RunPlaceholder::Field::checkpoint)) {
    try {
      owners.push_back(find_input(inputs_of(db, task), name).id);
    } catch (const UserError&) {  // NOLINT(bugprone-empty-catch): the worker says so.
    }
  }
  const std::string checkpoints = storage_folder_of(db) + "/checkpoints";
  for (const auto& [key, source] : data) {
    const auto steps = nonempty_parts(path_after(checkpoints, source).value_or(""), '/');
    if (steps.size() > 1) {
      owners.push_back(db.integer("SELECT id FROM jq_task WHERE id = :id", {{":id", steps.front()}})
                           .value_or(0));
    }
  }
  return owners;
}

/// The entries that stand for `parameter` in `owner`, as any other task would need them.
DataSets entries_for(Database& db, TaskId owner, const std::string& parameter) {
  Rows row = db.query("SELECT data, parameter_data, params, upload FROM jq_task WHERE id = :id",
                      {{":id", owner}});
  if (!row.next()) {
    return {};
  }
  const JsonValue params = object_in_column(row.text("params"));
  const JsonValue* value = params.find(parameter);
  DataSets entries;
  for (const auto& [key, source] : data_of(row)) {
    const std::optional<ParameterKey> known = ParameterKey::read(key);
    const bool is_meant = known ? known->parameter == parameter && !known->written.empty()
                                : value && value->text.starts_with("{jq.data." + key + "}");
    if (is_meant) {
      const std::optional<std::string> uploaded = path_after(in_upload, source);
      entries[known ? key : ParameterKey{.parameter = parameter, .written = source}.text()] =
          uploaded ? storage_folder_of(db) + "/" + row.text("upload") + *uploaded : source;
    }
  }
  return entries;
}

/// A task that another host has spawned gets only what its parent had.
bool may_inherit(Database& db, TaskId task, const std::string& source) {
  Rows parent = db.query(R"sql(
      SELECT p.data, p.parameter_data FROM jq_task AS t CROSS JOIN jq_task AS p ON p.id = t.parent
      CROSS JOIN jq_run AS r ON r.task = p.id AND r.attempt = t.parent_attempt
      LEFT JOIN jq_worker AS w ON w.id = r.worker WHERE t.id = :id AND w.home IS NOT '')sql",
                         {{":id", task}});
  return !parent.next() || covers(data_of(parent), source);
}

DataSets inherited_for(Database& db, TaskId task, std::vector<TaskId> owners,
                       const std::string& parameter, Inheritance from) {
  if (owners.empty() && from == Inheritance::dependency) {
    owners = db.integers(R"sql(
        SELECT depends_on FROM jq_dependency CROSS JOIN jq_task AS t ON t.id = depends_on
        WHERE task = :id
          AND EXISTS (SELECT 1 FROM jq_checkpoint AS c WHERE c.task = coalesce(stand_in, t.id)))sql",
                         {{":id", task}});
  }
  DataSets entries;
  try {
    for (const TaskId owner : owners) {
      entries.merge(entries_for(db, owner_of_files(db, owner), parameter));
    }
    std::erase_if(entries, [&](const auto& entry) { return !may_inherit(db, task, entry.second); });
  } catch (const DamagedRowError&) {
    return {};  // Another task's row must not stop the claims.
  }
  return entries;
}

}  // namespace

DataSets data_of(const Rows& task) {
  auto data = from_column<DataSets>(task.text("data"));
  data.merge(from_column<DataSets>(task.text("parameter_data")));
  return data;
}

DataSets data_of(Database& db, TaskId task) {
  Rows row = db.query("SELECT data, parameter_data FROM jq_task WHERE id = :id", {{":id", task}});
  return row.next() ? data_of(row) : DataSets();
}

void save_data(Database& db, TaskId task, const DataSets& data) {
  db.run("UPDATE jq_task SET data = :named, parameter_data = :others WHERE id = :id",
         {{":named", null_if_empty(column_of_kind(data, true))},
          {":others", null_if_empty(column_of_kind(data, false))},
          {":id", task}});
}

DataSets with_parents_data(const TaskSpec& child, const DataSets& parents) {
  DataSets data = child.data;
  const bool has_parents_upload = child.cwd.empty() && child.upload.empty();
  for (const auto& [key, source] : parents) {
    if (source.starts_with(in_upload) && !has_parents_upload) {
      continue;
    }
    if (is_named_data(key)) {
      data.try_emplace(key, source);
    } else if (const auto own = data.find(key); own != data.end() && own->second.starts_with('/')) {
      own->second = source;
    }
  }
  return data;
}

void inherit_data(Database& db, TaskId task, const Program& program, DataSets& data) {
  DataSets inherited;
  for (const auto& [key, value] : data) {
    const std::optional<ParameterKey> open = ParameterKey::read(key);
    if (const std::optional<Inheritance> from = from_name<Inheritance>(value); open && from) {
      inherited.merge(inherited_for(db, task, owners_of_named_checkpoints(db, task, program, data),
                                    open->parameter, *from));
    }
  }
  if (!inherited.empty()) {
    data.merge(inherited);
    save_data(db, task, data);
  }
}

}  // namespace jobq::store
