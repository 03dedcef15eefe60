#include "clients/cli/comparison.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "base/text.hpp"
#include "clients/display/sweeps.hpp"
#include "queue/store/read/metrics.hpp"
#include "queue/store/read/tasks.hpp"

namespace jobq::cli {
namespace {

using Source = Comparison::Source;
using Field = Comparison::Field;
using Path = std::vector<std::string>;

constexpr std::size_t tasks_per_read = 1000;

std::string word_for(Source source) {
  return std::array{"task", "param", "result", "metric"}.at(static_cast<std::size_t>(source));
}

class Fields {
 public:
  Field& at(Source source, const Path& path) {
    const auto [place, is_new] = places_.try_emplace({source, path}, fields_.size());
    if (is_new) {
      fields_.push_back(
          {.source = source, .name = path.empty() ? word_for(source) : join(path, ".")});
    }
    return fields_[place->second];
  }

  /// Each member of an object gets a field of its own.
  void add(TaskId task, Source source, const JsonValue& value, Path path = {}) {
    if (value.is(JsonValue::Kind::object)) {
      path.emplace_back();
      for (const JsonValue& member : value.items) {
        path.back() = member.key;
        add(task, source, member, path);
      }
    } else if (!path.empty() || !value.is(JsonValue::Kind::null)) {
      at(source, path).values[task] = value;
    }
  }

  std::vector<Field> with_distinct_names() && {
    std::ranges::stable_sort(fields_, {}, &Field::source);
    std::set<std::string> taken;
    std::vector<Field*> clashing;
    for (Field& field : fields_) {
      if (!taken.insert(field.name).second) {
        clashing.push_back(&field);
      }
    }
    for (Field* field : clashing) {
      while (!taken.insert(field->name).second) {
        field->name.insert(0, word_for(field->source) + ".");
      }
    }
    return std::move(fields_);
  }

 private:
  std::map<std::pair<Source, Path>, std::size_t> places_;
  std::vector<Field> fields_;
};

void add_task(store::Store& store, const store::ViewRow& task, Fields& fields) {
  const TaskId id = task.integer("id");
  for (const char* column : {"id", "state"}) {
    fields.add(id, Source::task, task[column], {column});
  }
  for (const JsonValue& param : task["params"].items) {
    if (!task.has("job") || !param.key.starts_with('_')) {
      fields.add(id, Source::param, param, {param.key});
    }
  }
  fields.add(id, Source::result, task["result"]);
  for (const std::string& name : store::metric_names(store, id)) {
    if (const auto value = store::last_value(store.database(), id, name)) {
      fields.add(id, Source::metric, store::json_number(*value), {name});
    }
  }
}

}  // namespace

const JsonValue& Comparison::Field::of(TaskId task) const {
  static const JsonValue none;
  const auto found = values.find(task);
  return found == values.end() ? none : found->second;
}

Comparison compare_tasks(store::Store& store, std::span<const TaskId> tasks) {
  Fields fields;
  // Even a table without rows has these.
  fields.at(Source::task, {"id"});
  fields.at(Source::task, {"state"});
  Comparison comparison;
  for (std::size_t start = 0; start < tasks.size(); start += tasks_per_read) {
    const auto page = tasks.subspan(start, std::min(tasks_per_read, tasks.size() - start));
    for (const store::ViewRow& task : store::read_tasks(store, page)) {
      comparison.tasks.push_back(task.integer("id"));
      if (display::is_sweep(task)) {
        comparison.sweeps.push_back(task.integer("id"));
      }
      add_task(store, task, fields);
    }
  }
  comparison.fields = std::move(fields).with_distinct_names();
  return comparison;
}

}  // namespace jobq::cli
