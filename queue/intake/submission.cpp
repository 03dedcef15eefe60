#include "queue/intake/submission.hpp"

#include <algorithm>
#include <format>
#include <limits>

#include "base/text.hpp"
#include "base/units.hpp"
#include "queue/intake/entry_request.hpp"
#include "queue/intake/plan.hpp"
#include "queue/intake/spec_checks.hpp"
#include "queue/intake/sweep.hpp"
#include "queue/intake/upload_paths.hpp"
#include "queue/intake/values.hpp"
#include "queue/model/container_command.hpp"

namespace jobq::intake {
namespace {

constexpr std::size_t most_warnings = 8;

/// Tasks with one key are one task, so a grid would shrink without a word.
[[noreturn]] void refuse_shared_key(const std::string& key, const std::vector<Axis>& axes) {
  std::string distinct = key;
  for (const Axis& axis : axes) {
    const std::string placeholder = "{" + axis.name + "}";
    distinct += key.find(placeholder) == std::string::npos ? "-" + placeholder : "";
  }
  throw UsageError(std::format(
      "the key {} is the same for several tasks of the grid; {}", quote(key),
      distinct == key ? "is a value repeated?" : "give each its own, as in " + quote(distinct)));
}

bool runs_in_project(const TaskRequest& request) {
  return !request.project.empty() && request.spec.upload.empty() && request.spec.cwd.empty();
}

}  // namespace

RequestSource one_request(TaskRequest request) {
  return [request = std::move(request)](const RequestSink& sink) {
    TaskRequest copy = request;
    sink(copy, Position{});
  };
}

RequestSource requests_in(std::string_view text, TaskRequest defaults) {
  return [text, defaults = std::move(defaults)](const RequestSink& sink) {
    for_each_entry(text, [&](const JsonValue& entry, const Position& position) {
      TaskRequest request = naming_place([&] { return position.prefix(); },
                                         [&] { return read_request(entry, defaults); });
      sink(request, position);
    });
  };
}

std::map<UploadFolder, std::int64_t> folders_to_snapshot(const TaskRequest& request) {
  std::map<UploadFolder, std::int64_t> folders;
  if (!request.spec.upload.empty()) {
    folders[{.path = request.spec.upload}] = request.upload_limit;
  }
  if (runs_in_project(request)) {
    folders[{.path = request.project, .scope = UploadScope::code}] = request.upload_limit;
  }
  if (!request.spec.attachment.empty()) {
    folders[{.path = request.spec.attachment, .scope = UploadScope::whole}] =
        std::numeric_limits<std::int64_t>::max();
  }
  return folders;
}

Submission::Submission(RequestSource source, const Origin& origin, limits::Batch most,
                       const std::map<UploadFolder, TakenUpload>& uploads)
    : source_(std::move(source)), origin_(origin), most_(most), catalogue_(origin) {
  for (const auto& [folder, taken] : uploads) {
    uploads_[{.path = absolute_path(folder.path, origin), .scope = folder.scope}].taken = taken;
  }
  source_([&](TaskRequest& request, const Position& position) {
    naming_place([&] { return position.prefix(); }, [&] { check(request); });
    shares_lines_ = shares_lines_ || position.shares_line;
  });
  std::ranges::sort(numeric_names_);
}

void Submission::check(TaskRequest& request) {
  tasks_ += count_points(request.axes, most_.tasks);
  if (tasks_ > most_.tasks) {
    throw UsageError(std::format(
        "that makes more tasks than the limit of {} at a time; add them in parts", most_.tasks));
  }
  settle(request, catalogue_, origin_);
  data_check_.add(request, origin_);

  const TaskSpec& spec = request.spec;
  for (const auto& [folder, limit] : folders_to_snapshot(request)) {
    if (folder.scope == UploadScope::code) {
      std::int64_t& most = projects_[{folder.path, spec.needs.pool}];
      most = std::max(most, limit);
      continue;
    }
    const auto [upload, is_new] = uploads_.try_emplace(folder);
    upload->second.limit = std::max(upload->second.limit, limit);
    if (std::error_code error; is_new && !fs::is_directory(folder.path, error)) {
      throw UsageError("cannot upload " + quote(folder.path) + ": it is not a folder");
    }
  }
  relies_on_origin_ |= spec.program.job.empty() && spec.cwd.empty() && spec.upload.empty() &&
                       request.project.empty();
  if (Needs needs = needs_with_image(spec.needs, spec.program);
      needs_.size() < most_warnings && std::ranges::find(needs_, needs) == needs_.end()) {
    needs_.push_back(std::move(needs));
  }

  const std::string key = spec.key;
  std::vector<std::size_t> key_hashes;
  for_each_task(request, [&](const TaskSpec& task) {
    check_task(request.sweep.items.empty() ? task : sweep_over(task, request.sweep));
    if (!key.empty()) {
      key_hashes.push_back(std::hash<std::string>()(task.key));
    }
  });
  std::ranges::sort(key_hashes);
  if (std::ranges::adjacent_find(key_hashes) != key_hashes.end()) {
    refuse_shared_key(key, request.axes);
  }
  if (doubts_.size() < most_warnings) {
    std::ranges::move(doubts_about(spec.program), std::inserter(doubts_, doubts_.end()));
  }
}

void Submission::check_task(const TaskSpec& spec) {
  bytes_ += check_size(spec);
  if (bytes_ > most_.bytes) {
    throw UsageError("the tasks take more than the limit of " +
                     format_size(static_cast<std::int64_t>(most_.bytes)) +
                     " at a time; add them in parts");
  }
  dependencies_.add(spec, tasks_);  // That number tells the requests apart.
  if (is_digits(spec.name)) {
    numeric_names_.push_back(spec.name);
  }
}

void Submission::upload_projects(const std::function<bool(const std::string&)>& needs_copy) {
  for (const auto& [project, limit] : projects_) {
    const auto& [folder, pool] = project;
    // Another host has sent what it has. A folder of that name here would be someone else's.
    if (!origin_.is_foreign && needs_copy(pool)) {
      std::int64_t& most = uploads_[{.path = folder, .scope = UploadScope::code}].limit;
      most = std::max(most, limit);
      pools_with_copies_.insert(pool);
    }
  }
}

void Submission::make_uploads(const storage::Storage& storage, const Origin& origin) {
  for (auto& [folder, upload] : uploads_) {
    if (upload.taken.snapshot.empty()) {
      upload.taken = make_upload(folder, origin, storage, upload.limit);
    }
    upload.stored_at = storage.resolve(upload.taken.snapshot);
  }
}

std::string Submission::outward_link(UploadScope scope) const {
  for (const auto& [folder, upload] : uploads_) {
    if (folder.scope == scope && !upload.taken.source.outward_link.empty()) {
      return upload.taken.source.outward_link;
    }
  }
  return "";
}

const Submission::Upload* Submission::upload_of(const TaskRequest& request) const {
  if (!request.spec.upload.empty()) {
    return &uploads_.at({.path = request.spec.upload});
  }
  if (!runs_in_project(request) ||
      (!origin_.is_foreign && !pools_with_copies_.contains(request.spec.needs.pool))) {
    return nullptr;
  }
  const auto code = uploads_.find({.path = request.project, .scope = UploadScope::code});
  return code == uploads_.end() || code->second.taken.snapshot.empty() ? nullptr : &code->second;
}

void Submission::for_each(const std::function<void(const TaskSpec&, std::size_t)>& visit) {
  source_([&](TaskRequest& request, const Position& position) {
    settle(request, catalogue_, origin_);
    const Upload* upload = upload_of(request);
    if (std::string& attachment = request.spec.attachment; !attachment.empty()) {
      attachment = uploads_.at({.path = attachment, .scope = UploadScope::whole}).taken.snapshot;
    }
    for_each_task(request, [&](TaskSpec& spec) {
      // A copy of a sweep keeps the data of its trials.
      if (const std::string& job = spec.program.job; !job.empty() && !spec.needs.is_light()) {
        set_parameter_data(spec, catalogue_.find(job), request.params, request.sweep.find("space"));
      }
      if (upload) {
        spec.upload = upload->taken.snapshot;
        point_into_upload(spec, upload->taken.source, upload->stored_at);
      }
      read_ids_in_strings(spec);
      if (!request.sweep.items.empty()) {
        spec = sweep_over(spec, request.sweep);
      }
      visit(spec, shares_lines_ ? position.entry : position.line);
    });
  });
}

// Scripts hold ids as text, and write "after": ["12"].
void Submission::read_ids_in_strings(TaskSpec& spec) const {
  for (Dependency& dependency : spec.dependencies) {
    const auto* name = std::get_if<std::string>(&dependency.on);
    if (name && is_digits(*name) && !std::ranges::binary_search(numeric_names_, *name)) {
      if (const std::optional<TaskId> id = read_whole_number(*name)) {
        dependency.on = *id;
      }
    }
  }
}

}  // namespace jobq::intake
