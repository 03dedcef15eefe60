#include "jobs/training/checkpoint.hpp"

#include <string>
#include <vector>

#include <jobq/task.hpp>

#include "base/file.hpp"
#include "jobs/ml/error.hpp"
#include "jobs/training/copies.hpp"

namespace jobq::training {
namespace {

constexpr const char* record_file = "jq-job.json";
constexpr int record_format = 1;

std::int64_t count_in(const Json& object, const char* name) {
  const auto count = object[name].as<std::int64_t>();
  if (count < 0) {
    throw ml::Error("its ", name, " is negative");
  }
  return count;
}

/// With `change` made to the paths of its data and its model.
Json with_paths(const Json& setup, std::string (*change)(const std::string&)) {
  task::Fields fields = setup.fields();
  for (auto& [name, value] : fields) {
    if ((name == "data" || name == "model") && value.text().starts_with("\"/")) {
      value = change(value.as<std::string>());
    }
  }
  return Json::object(fields);
}

RunRecord parse_record(const Json& json) {
  if (const int format = json["format"].as<int>(); format != record_format) {
    throw ml::Error("it has format ", format, ", and this jq-job reads format ", record_format);
  }
  const Json progress = json["progress"];
  return {.task_id = json["task"].is_null() ? std::nullopt : std::optional(count_in(json, "task")),
          .setup = with_paths(json["setup"], path_on_this_host),
          .optimizer_kind = json["optimizer"].as<std::string>(),
          .progress = {.step = count_in(progress, "step"),
                       .epoch = count_in(progress, "epoch"),
                       .offset = count_in(progress, "offset"),
                       .loss_sum = progress["loss_sum"].as<double>(),
                       .loss_steps = count_in(progress, "loss_steps"),
                       .examples = count_in(progress, "examples"),
                       .seconds = progress["seconds"].as<double>(),
                       .score = progress["score"]}};
}

fs::path find_weights(const fs::path& folder) {
  if (fs::exists(folder / weights_file)) {
    return folder / weights_file;
  }
  std::vector<fs::path> found;
  for (const fs::path& file : fs::directory_iterator(folder)) {
    const fs::path type = file.extension();
    if (type == ".pt" || type == ".pth" || type == ".safetensors") {
      found.push_back(file);
    }
  }
  if (found.size() != 1) {
    throw ml::Error("the checkpoint ", folder.string(), " has no ", weights_file, " and ",
                    found.size(), " other files of weights (.pt, .pth, .safetensors); ",
                    "give the path of one file");
  }
  return found.front();
}

/// Weights that were named as a file are copied to this host apart from their record.
fs::path folder_of_record(const fs::path& weights) {
  fs::path written = path_as_written(weights).value_or(weights);
  const std::string record = path_on_this_host(written.replace_filename(record_file));
  return (path_as_written(record) ? fs::path(record) : weights).parent_path();
}

}  // namespace

void write_record(const RunRecord& record, const fs::path& folder) {
  const Progress& progress = record.progress;
  const Json setup = with_paths(
      record.setup, [](const std::string& path) { return path_as_written(path).value_or(path); });
  const Json json = Json::object({{"format", record_format},
                                  {"task", record.task_id ? Json(*record.task_id) : Json()},
                                  {"setup", setup},
                                  {"optimizer", record.optimizer_kind},
                                  {"progress", Json::object({{"step", progress.step},
                                                             {"epoch", progress.epoch},
                                                             {"offset", progress.offset},
                                                             {"loss_sum", progress.loss_sum},
                                                             {"loss_steps", progress.loss_steps},
                                                             {"examples", progress.examples},
                                                             {"seconds", progress.seconds},
                                                             {"score", progress.score}})}});
  write_file(folder / record_file, json.text() + '\n');
}

std::optional<RunRecord> read_record(const fs::path& folder) {
  const fs::path file = folder / record_file;
  const std::optional<std::string> text = read_file(file);
  if (!text) {
    return std::nullopt;
  }
  try {
    return parse_record(Json::from_text(*text));
  } catch (const std::runtime_error& error) {
    throw ml::Error("cannot use ", file.string(), ": ", error.what());
  }
}

Checkpoint open_checkpoint(const fs::path& path) {
  if (!fs::exists(path)) {
    throw ml::Error("there are no weights at ", path.string(),
                    "; give a checkpoint folder, or a torch.save or safetensors file");
  }
  Checkpoint checkpoint{.weights = fs::is_directory(path) ? find_weights(path) : path};
  if (checkpoint.weights.filename() == weights_file) {
    checkpoint.record = read_record(folder_of_record(checkpoint.weights));
  }
  return checkpoint;
}

std::optional<Checkpoint> find_start(const Params& params) {
  const auto init = params.find<fs::path>("init");
  const auto last = task::last_checkpoint();
  if (!last) {
    return init ? std::optional(open_checkpoint(*init)) : std::nullopt;
  }
  Checkpoint start = open_checkpoint(*last);
  start.resumes = start.record && start.record->task_id == task::id();
  if (init && !start.resumes) {
    throw Misuse("give either --from-checkpoint or the parameter 'init', not both");
  }
  return start;
}

Json setup_of(const std::optional<Checkpoint>& checkpoint) {
  return checkpoint && checkpoint->record ? checkpoint->record->setup : Json();
}

}  // namespace jobq::training
