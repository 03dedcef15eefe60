#include "queue/store/tasks/batch.hpp"

#include <algorithm>
#include <string>
#include <utility>

#include "base/errors.hpp"
#include "queue/model/dependency_count.hpp"
#include "queue/model/placeholders.hpp"
#include "queue/store/runs/checkpoints.hpp"
#include "queue/store/runs/starts.hpp"
#include "queue/store/tasks/children.hpp"
#include "queue/store/tasks/graph.hpp"
#include "queue/store/tasks/pruned_inputs.hpp"
#include "queue/store/tasks/selection_sql.hpp"
#include "queue/store/tasks/task_inserter.hpp"

namespace jobq::store {
namespace {

/// Tasks go in as they come. What needs the whole batch, such as names of later lines, is done
/// last.
class Batch {
 public:
  Batch(Writer& writer, TaskInserter inserter, bool is_spawn)
      : writer_(writer),
        inserter_(std::move(inserter)),
        is_spawn_(is_spawn),
        last_old_(last_task_id(writer.db)),
        last_new_(last_old_) {}

  void add(const TaskSpec& spec, std::size_t line) {
    if (line != line_) {
      line_ = line;
      last_before_line_ = last_new_;
    }
    std::optional<TaskId> id;
    if (!spec.key.empty()) {
      id = writer_.db.integer("SELECT id FROM jq_task WHERE key = :key", {{":key", spec.key}});
    }
    if (!id) {
      at_line(line, [&] { id = insert(spec); });
    }
    ids_.push_back(*id);
    if (!spec.name.empty()) {
      names_.emplace_back(spec.name, *id);
    }
  }

  std::vector<TaskId> finish() {
    std::ranges::sort(names_);
    for (const NamedEdge& edge : named_edges_) {
      at_line(line_of(edge.task), [&] { link_name(edge); });
    }
    // Otherwise every edge points at an older task that does not wait for a new one.
    if (has_forward_edge_ || is_spawn_) {
      refuse_cycle();
    }
    for (const InputUse& use : inputs_used_) {
      at_line(line_of(use.task), [&] { find_input(inputs_of(writer_.db, use.task), use.name); });
    }
    if (!dependants_.empty()) {
      refuse_pruned_inputs();
    }
    recount(writer_, dependants_);
    return std::move(ids_);
  }

 private:
  struct InputUse {
    TaskId task;
    std::string name;
  };

  struct NamedEdge {
    TaskId task;
    DependencyKind kind;
    std::string name;
  };

  [[nodiscard]] std::string place(std::size_t line) const {
    return (is_spawn_ ? "entry " : "line ") + std::to_string(line);
  }

  void at_line(std::size_t line, const auto& step) const {
    try {
      step();
    } catch (const UserError& error) {
      throw UsageError((line == 0 ? "" : place(line) + ": ") + error.what());
    }
  }

  // New ids are consecutive, since the write lock is held.
  [[nodiscard]] std::size_t line_of(TaskId task) const {
    return lines_.at(static_cast<std::size_t>(task - last_old_ - 1));
  }

  TaskId insert(const TaskSpec& spec) {
    std::vector<Dependency> dependencies = spec.dependencies;
    if (spec.from_checkpoint && must_wait_for_checkpoint(*spec.from_checkpoint, dependencies)) {
      dependencies.push_back({.on = *spec.from_checkpoint});
    }
    const bool waits = !dependencies.empty() || !spec.after_groups.empty();
    const TaskId id = last_new_ = inserter_.insert(spec, waits);
    lines_.push_back(line_);

    for (const Dependency& dependency : dependencies) {
      if (const TaskId* target = std::get_if<TaskId>(&dependency.on)) {
        require_old(*target);
        link(id, *target, dependency.kind);
      } else {
        named_edges_.push_back({id, dependency.kind, std::get<std::string>(dependency.on)});
      }
    }
    for (const std::string& group : spec.after_groups) {
      // The first tasks of a group may wait for "the group so far".
      if (!link_group(id, group) && group != spec.group) {
        throw UsageError("no task is in the group '" + group + "' to wait for; check its name");
      }
    }
    for (std::string& name : input_names_used(spec.program)) {
      inputs_used_.push_back({id, std::move(name)});
    }
    if (waits) {
      dependants_.push_back(id);
    }
    return id;
  }

  void require_old(TaskId task) {
    // An id that this batch happens to give out was not the one meant.
    if (task > last_old_) {
      throw UsageError("there is no task " + std::to_string(task) +
                       " to depend on; 'jq list' shows the tasks");
    }
    require_tasks(writer_.db, {task});
  }

  bool must_wait_for_checkpoint(TaskId source, const std::vector<Dependency>& dependencies) {
    require_old(source);
    if (latest_checkpoint(writer_.db, owner_of_files(writer_.db, source))) {
      return false;
    }
    if (writer_.db.exists("SELECT 1 FROM jq_task WHERE id = :id AND files_pruned",
                          {{":id", source}})) {
      throw UsageError("the files of task " + std::to_string(source) +
                       " were pruned; name one that has a checkpoint to start from");
    }
    if (writer_.db.exists("SELECT 1 FROM jq_task WHERE id = :id AND finished_at_ms IS NOT NULL",
                          {{":id", source}})) {
      throw UsageError("task " + std::to_string(source) +
                       " ended without a checkpoint to start from; name one that has a checkpoint");
    }
    return std::ranges::count(dependencies, decltype(Dependency::on)(source), &Dependency::on) == 0;
  }

  void link(TaskId task, TaskId target, DependencyKind kind) {
    writer_.db.run(R"sql(
        INSERT OR IGNORE INTO jq_dependency (task, depends_on, kind)
        VALUES (:task, :target, :kind))sql",
                   {{":task", task}, {":target", target}, {":kind", kind}});
    has_forward_edge_ |= target >= task;
    check_dependency_limit(++edges_);  // A group may have grown since it was counted.
  }

  /// The tasks of one line, such as a grid, do not wait for each other. False if no task is in it.
  bool link_group(TaskId task, const std::string& group) {
    const std::vector<TaskId> members =
        writer_.db.integers("SELECT id FROM jq_task WHERE group_name = :group AND id <= :last",
                            {{":group", group}, {":last", last_before_line_}});
    for (const TaskId member : members) {
      link(task, member, DependencyKind::after_any);
    }
    return !members.empty();
  }

  void link_name(const NamedEdge& edge) {
    const auto named = std::ranges::equal_range(names_, edge.name, {}, &Name::first);
    if (named.empty()) {
      throw UsageError("it depends on '" + edge.name + "', but no other " +
                       (is_spawn_ ? "entry" : "line") +
                       " has that name; give an existing task by its id");
    }
    for (const auto& [name, target] : named) {
      link(edge.task, target, edge.kind);
    }
  }

  void refuse_pruned_inputs() const {
    for (const PrunedInput& pruned : find_pruned_inputs(writer_.db, last_old_ + 1, last_new_)) {
      if (const std::string objection = objection_to(writer_.db, pruned); !objection.empty()) {
        at_line(line_of(pruned.task), [&] { throw UsageError(objection); });
      }
    }
  }

  void refuse_cycle() const {
    std::string ring;
    for (const TaskId task : find_cycle(writer_.db, dependants_)) {
      ring += ring.empty() ? "" : " -> ";
      ring += task > last_old_ ? place(line_of(task)) : "task " + std::to_string(task);
      Rows row = writer_.db.query("SELECT name FROM jq_task WHERE id = :id", {{":id", task}});
      if (row.next() && !row.is_null("name")) {
        ring += " (" + row.text("name") + ")";
      }
    }
    if (!ring.empty()) {
      throw UsageError("these wait for each other in a cycle: " + ring +
                       "; remove one of the dependencies");
    }
  }

  using Name = std::pair<std::string, TaskId>;

  Writer& writer_;
  TaskInserter inserter_;
  bool is_spawn_;
  TaskId last_old_;
  TaskId last_new_;
  TaskId last_before_line_ = last_old_;
  std::size_t line_ = 0;
  std::size_t edges_ = 0;
  bool has_forward_edge_ = false;

  std::vector<TaskId> ids_;
  std::vector<std::size_t> lines_;
  std::vector<Name> names_;
  std::vector<NamedEdge> named_edges_;
  std::vector<TaskId> dependants_;
  std::vector<InputUse> inputs_used_;
};

/// They have ended by now, but its children may need them as inputs.
std::vector<Dependency> dependencies_if_light(Database& db, TaskId parent) {
  std::vector<Dependency> dependencies;
  for (Rows row = db.query(R"sql(
           SELECT kind, depends_on FROM jq_task AS t CROSS JOIN jq_class AS c ON c.id = t.class
           CROSS JOIN jq_dependency ON task = t.id CROSS JOIN jq_task AS d ON d.id = depends_on
           WHERE t.id = :id AND cpus = 0)sql",
                           {{":id", parent}});
       row.next();) {
    dependencies.push_back({row.named<DependencyKind>("kind"), row.integer("depends_on")});
  }
  return dependencies;
}

}  // namespace

void check_dependencies(Database& db, DependencyCount& count) {
  count.check([&](const std::string& group) {
    return static_cast<std::size_t>(
        db.integer("SELECT count(*) FROM jq_task WHERE group_name = :group", {{":group", group}})
            .value_or(0));
  });
}

std::vector<TaskId> enqueue(Store& store, const Origin& origin, const TaskSource& source) {
  Writer writer(store);
  Batch batch(writer, TaskInserter(writer, origin), false);
  source([&batch](const TaskSpec& spec, std::size_t line) { batch.add(spec, line); });
  std::vector<TaskId> ids = batch.finish();
  writer.commit();
  return ids;
}

void enqueue_children(Writer& writer, const RunId& parent, const std::vector<TaskSpec>& children) {
  // The worker has counted too, but it cannot see the groups of the queue.
  DependencyCount count;
  for (std::size_t index = 0; index < children.size(); ++index) {
    count.add(children[index], index + 1);
  }
  check_dependencies(writer.db, count);

  const std::vector<Dependency> inherited = dependencies_if_light(writer.db, parent.task);
  Batch batch(writer, TaskInserter(writer, parent), true);
  for (std::size_t line = 0; TaskSpec child : children) {
    child.dependencies.insert(child.dependencies.end(), inherited.begin(), inherited.end());
    batch.add(child, ++line);
  }
  batch.finish();
}

}  // namespace jobq::store
