#include "jobs/training/fine_tuning.hpp"

#include <cstdint>
#include <string>

#include "jobs/ml/data/image_folder.hpp"
#include "jobs/ml/log.hpp"
#include "jobs/ml/models/resnet_layout.hpp"
#include "jobs/ml/pretrained.hpp"
#include "jobs/ml/weights.hpp"

namespace jobq::training {
namespace {

constexpr std::int64_t imagenet_classes = 1000;

bool names_image_folder(const Params& params) {
  return params.has("data") && ml::is_image_folder(params.get<std::string>("data"));
}

}  // namespace

Params with_defaults_for(const std::optional<Checkpoint>& start, Params params) {
  const auto assume = [&](const std::string& name, const Json& value) {
    if (params.knows(name) && !params.has(name)) {
      params.set(name, value);
    }
  };
  assume("fine_tune", setup_of(start)["fine_tune"]);
  const auto model = params.find<std::string>("model");
  if (!start || start->record || (model && ml::find_resnet(*model) == nullptr)) {
    return params;
  }
  const std::optional<ml::SavedResNet> saved = ml::recognize_resnet(start->weights);
  if (!saved) {
    return params;
  }
  assume("model", saved->model);
  // Weights that fit arrays as they are come from the user's own training on those.
  const bool is_from_imagenet =
      saved->classes == 0 || (saved->classes == imagenet_classes &&
                              params.find<std::int64_t>("classes") != imagenet_classes);
  if (names_image_folder(params)) {
    assume("resize", photograph_side);
  } else if (!is_from_imagenet) {
    return params;
  }
  assume("fine_tune", true);
  assume("pixel_mean", Json::from_text(imagenet_mean));
  assume("pixel_std", Json::from_text(imagenet_std));
  return params;
}

Json setup_to_train_from(const std::optional<Checkpoint>& start, const Params& params) {
  Json earlier = setup_of(start);
  if (!start || start->resumes || earlier["model"].is_null() ||
      ml::find_resnet(earlier["model"].as<std::string>()) == nullptr ||
      !names_image_folder(params)) {
    return earlier;
  }
  task::Fields fields = earlier.fields();
  std::erase_if(fields, [](const auto& field) {
    return field.first == "labels" || field.first == "classes";
  });
  return Json::object(fields);
}

bool load_under_new_head(const Checkpoint& start, const Setup& setup) {
  if (start.resumes || ml::find_resnet(setup.model_name) == nullptr) {
    return false;
  }
  const std::optional<ml::SavedResNet> saved = ml::recognize_resnet(start.weights);
  const Json labels = setup_of(start)["labels"];
  const bool has_other_names = !labels.is_null() && !setup.data.labels.empty() &&
                               labels.text() != setup.record["labels"].text();
  if (!saved || (saved->classes == setup.learner.objective.outputs && !has_other_names)) {
    return false;
  }
  ml::load_weights(setup.learner.model->state_dict(), start.weights, ml::head_prefix);
  ml::say("Starting from the weights in ", start.weights.string(),
          ", with a new head for this data's classes");
  return true;
}

}  // namespace jobq::training
