#include "queue/store/read/original.hpp"

#include "queue/store/columns.hpp"
#include "queue/store/records.hpp"
#include "queue/store/shared_rows.hpp"
#include "queue/store/tasks/selection_sql.hpp"
#include "queue/store/tasks/task_data.hpp"

namespace jobq::store {

Original read_original(Store& store, TaskId task) {
  Database& db = store.database();
  const Snapshot snapshot(db);
  require_tasks(db, {task});
  Rows row = db.query("SELECT * FROM jq_task WHERE id = :id", {{":id", task}});
  row.next();
  std::optional<GitState> git;
  if (!row.is_null("git_commit")) {
    git = {.commit = row.text("git_commit"), .dirty = row.flag("git_dirty")};
  }
  const bool has_upload = !row.is_null("upload");
  Original original{
      .spec = {.program = program_of(row),
               .name = row.text("name"),
               .group = row.text("group_name"),
               .tags = from_column<Labels>(row.text("tags")),
               .cwd = row.flag("cwd_was_given") && !has_upload ? row.text("cwd") : "",
               .upload = row.text("upload"),
               .upload_git = has_upload ? git : std::nullopt,
               .attachment = row.text("attachment"),
               .queue_volumes = from_column<std::set<std::string>>(row.text("queue_volumes")),
               .data = data_of(row),
               .env = load_environment(db, row.integer("extra_environment")),
               .from_checkpoint = row.maybe(&Rows::integer, "from_checkpoint"),
               .priority = row.small("priority"),
               .deadline = row.maybe(&Rows::duration, "deadline_ms"),
               .skip_code = row.maybe(&Rows::small, "skip_code"),
               .needs = needs_of_class(db, row.integer("class")),
               .policy = policy_of(row),
               .retention = retention_of(row)},
      .origin = {.cwd = row.text("cwd"),
                 .environment = load_environment(db, row.integer("environment")),
                 .git = git,
                 .is_foreign = row.integer("environment") == 0},
      .is_child = !row.is_null("parent")};
  original.spec.needs.job.clear();

  for (Rows edge = db.query(R"sql(
           SELECT depends_on, kind, id FROM jq_dependency LEFT JOIN jq_task ON id = depends_on
           WHERE task = :id)sql",
                            {{":id", task}});
       edge.next();) {
    if (edge.is_null("id")) {
      original.pruned_dependencies.push_back(edge.integer("depends_on"));
    } else {
      original.spec.dependencies.push_back(
          {edge.named<DependencyKind>("kind"), edge.integer("id")});
    }
  }
  return original;
}

}  // namespace jobq::store
