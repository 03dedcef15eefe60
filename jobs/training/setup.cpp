#include "jobs/training/setup.hpp"

#include <algorithm>
#include <filesystem>
#include <iomanip>
#include <utility>
#include <vector>

#include "base/text.hpp"
#include "jobs/ml/data/batches.hpp"
#include "jobs/ml/data/image_batch.hpp"
#include "jobs/ml/data/random.hpp"
#include "jobs/ml/formats/text.hpp"
#include "jobs/ml/log.hpp"
#include "jobs/ml/models/resnet_layout.hpp"
#include "jobs/ml/runtime.hpp"
#include "jobs/training/table_params.hpp"

namespace jobq::training {
namespace {

/// The parameters of a set-up as they get settled. Their defaults are here and not in jobs.d, since
/// enqueue would fill those in, and a checkpoint's value must beat a default.
class Choices {
 public:
  Choices(Params params, const Json& earlier) : params_(std::move(params)) {
    if (earlier.is_null()) {
      return;
    }
    const bool same_data =
        !params_.has("data") || same_source(params_.json("data"), earlier["data"]);
    if (same_data) {
      earlier_on_this_data_ = earlier;
    }
    for (const auto& [name, value] : earlier.fields()) {
      const bool describes_file =
          name == "decimal" || name == "encoding" || name == "holdout" || name == "validation";
      if (params_.knows(name) && !params_.has(name) && (same_data || !describes_file)) {
        params_.set(name, value);
      }
    }
  }

  /// Null unless the weights to be loaded were trained on the same data.
  [[nodiscard]] const Json& earlier_on_this_data() const { return earlier_on_this_data_; }
  [[nodiscard]] const Params& given() const { return params_; }
  [[nodiscard]] Json record() const { return Json::object(record_); }

  template <typename T>
  T take(const std::string& name, const T& fallback) {
    T value = params_.find<T>(name).value_or(fallback);
    keep(name, value);
    return value;
  }

  void keep(const std::string& name, const Json& value) { record_.emplace_back(name, value); }

  void keep_names(const std::string& name, const std::vector<std::string>& names) {
    if (!names.empty()) {
      keep(name, Json::array({names.begin(), names.end()}));
    }
  }

 private:
  static bool same_source(const Json& a, const Json& b) {
    std::error_code ignored;
    return !b.is_null() &&
           (a.as<std::string>() == b.as<std::string>() ||
            std::filesystem::equivalent(a.as<std::string>(), b.as<std::string>(), ignored));
  }

  Params params_;
  Json earlier_on_this_data_;
  task::Fields record_;
};

ml::DataSpec choose_data(Choices& choices, double default_holdout) {
  ml::DataSpec spec{.source = choices.take<std::string>("data", "fashion-mnist"),
                    .csv = {.target = choices.take<std::string>("target", "target"),
                            .features = choices.given().names("features"),
                            .labels = choices.given().names("labels"),
                            .exclude = choices.given().names("exclude"),
                            .categorical = choices.given().names("categorical"),
                            .categories = categories_in(choices.given()),
                            .needs_target = choices.given().find<bool>("predictions") != true},
                    .holdout = choices.take("holdout", default_holdout),
                    .fill = fill_in(choices.given())};
  if (const auto mark = choices.given().find<std::string>("decimal")) {
    choices.keep("decimal", *mark);
    spec.csv.decimal = mark == "comma" ? ml::DecimalMark::comma : ml::DecimalMark::point;
  }
  if (const auto encoding = choices.given().find<std::string>("encoding")) {
    choices.keep("encoding", *encoding);
    spec.csv.encoding = *encoding;
  }
  return spec;
}

/// Keeps the rows that weights have been trained on out of their validation, or warns if it cannot.
std::optional<double> choose_validation(const Choices& choices, double holdout) {
  const Params& given = choices.given();
  const Json& earlier = choices.earlier_on_this_data();
  if (!given.knows("validation")) {
    return 0;
  }
  if (earlier["holdout"].is_null()) {
    return given.find<double>("validation");
  }
  const double share = given.find<double>("validation").value_or(0);
  const double unseen = earlier["validation"].is_null() ? 0 : earlier["validation"].as<double>();
  if (share > unseen || (share > 0 && holdout != earlier["holdout"].as<double>())) {
    ml::say(
        "Warning: the weights were trained with another 'validation' or 'holdout', so they may ",
        "have seen the validation data, and val_loss may flatter them");
  }
  return share;
}

/// Records the share, and gives a run that has no data of its own for it the test set, if it may.
void keep_validation(Choices& choices, ml::Dataset& data, bool predates_validation) {
  if (!choices.given().knows("validation")) {
    return;
  }
  if (!predates_validation) {
    choices.keep("validation", data.validation_share);
  }
  const bool has_one_part = data.tests_on_training_rows && data.validation_share == 0;
  if ((predates_validation || has_one_part) && data.validation.size() == 0) {
    data.validation = data.test;
  }
}

ml::Objective choose_objective(Choices& choices, const ml::Dataset& data) {
  std::optional<ml::Loss> loss;
  if (const auto name = choices.given().find<std::string>("loss")) {
    loss = static_cast<ml::Loss>(std::ranges::find(ml::loss_names, *name) - ml::loss_names.begin());
  }
  const ml::Objective objective =
      ml::choose_objective(data, loss, choices.given().find<std::int64_t>("classes"));
  choices.keep("loss", std::string(ml::name_of(objective.loss)));
  if (objective.loss == ml::Loss::cross_entropy) {
    choices.keep("classes", objective.outputs);
  }
  return objective;
}

/// One number, or one for each channel.
std::vector<double> take_per_channel(Choices& choices, const std::string& name,
                                     const char* fallback) {
  Params params = choices.given();
  if (!params.has(name)) {
    params.set(name, Json::from_text(fallback));
  }
  std::vector<double> numbers = params.numbers(name);
  if (numbers.size() != 1 && numbers.size() != 3) {
    throw Misuse("parameter '", name, "': expected one number, or three for red, green and blue");
  }
  choices.keep(name,
               numbers.size() == 1 ? numbers[0] : Json::array({numbers.begin(), numbers.end()}));
  return numbers;
}

/// Also gives image files the size that they are decoded to.
ml::Preprocessing choose_preprocessing(Choices& choices, const std::string& model,
                                       ml::Dataset& data) {
  // Else those of PyTorch's MNIST example, so that its weights and ours are interchangeable.
  const ml::Examples& some = data.train.size() > 0 ? data.train : data.unlabelled;
  const bool has_files = !some.files.empty();
  ml::Preprocessing chosen{
      .pixel_mean = take_per_channel(choices, "pixel_mean", has_files ? imagenet_mean : "0.1307"),
      .pixel_std = take_per_channel(choices, "pixel_std", has_files ? imagenet_std : "0.3081"),
      .resize = choices.given().find<std::int64_t>("resize").value_or(0)};
  const std::size_t channels = std::max(chosen.pixel_mean.size(), chosen.pixel_std.size());
  chosen.pixel_mean.resize(channels, chosen.pixel_mean[0]);
  chosen.pixel_std.resize(channels, chosen.pixel_std[0]);

  if (has_files) {
    if (chosen.resize == 0) {
      // The other built-in models have weights for every pixel.
      const bool pools =
          ml::find_resnet(model) != nullptr || std::filesystem::path(model).is_absolute();
      chosen.resize = std::min<std::int64_t>(ml::usual_side(some), pools ? photograph_side : 64);
    }
    for (ml::Examples* part : {&data.train, &data.validation, &data.test, &data.unlabelled}) {
      part->shape = {3, chosen.resize, chosen.resize};
    }
  }
  choices.keep("resize", chosen.resize);
  return chosen;
}

std::string default_model(const std::string& source, const ml::Examples& examples) {
  if (!examples.files.empty()) {
    return "resnet18";
  }
  const char* const for_tables = source == "line" ? "linear" : "mlp";
  return examples.shape.size() == 3 ? "cnn" : for_tables;
}

ml::ModelSpec choose_model(Choices& choices, const std::string& name, ml::Shape input,
                           std::int64_t outputs) {
  ml::ModelSpec spec{.name = name, .input = std::move(input), .outputs = outputs};
  if (spec.name == "mlp") {
    spec.depth = choices.take<std::int64_t>("depth", 2);
    spec.width = choices.take<std::int64_t>("width", 128);
    spec.dropout = choices.take("dropout", 0.0);
  } else if (const Params& given = choices.given();
             given.has("depth") || given.has("width") || given.has("dropout")) {
    ml::say("Warning: depth, width and dropout apply only to the model mlp");
  }
  return spec;
}

/// Says how the data was understood, so that a stray column or class is seen.
void describe_data(const std::string& source, const ml::Dataset& data, ml::Objective objective) {
  const bool has_classes = objective.loss == ml::Loss::cross_entropy;
  ml::say("Data: ", source, ", with inputs of shape ", ml::shape_text(data.train.shape),
          has_classes ? ml::concat(" in ", objective.outputs, " classes") : "");
  for (auto [title, names] : {std::pair("Features: ", data.features), {"Classes: ", data.labels}}) {
    if (!names.empty()) {
      std::ranges::transform(names, names.begin(), quote);
      ml::say(title, ml::listed(names, 20));
    }
  }
  std::vector<std::string> counts;
  for (const auto& [column, names] : data.encoding.categories) {
    counts.push_back(ml::concat(names.size(), " in ", quote(column)));
  }
  if (!counts.empty()) {
    ml::say("Categories: ", ml::listed(counts, 20));
  }
}

/// In a sorted table, row numbers give the target away, and the test set would not show it.
void warn_of_identifiers(const std::vector<std::string>& features) {
  for (const std::string& feature : features) {
    const std::string key = ml::name_key(feature);
    if (key == "id" || key == "index" || key.ends_with("_id") || key.ends_with(" id") ||
        feature.ends_with("Id")) {
      ml::say("Warning: learning from the column ", quote(feature),
              "; if it only numbers the rows, name it in the parameter 'exclude'");
    }
  }
}

}  // namespace

Setup make_setup(Params params, const Json& earlier, double default_holdout,
                 const SetupOptions& options) {
  const at::Device device = ml::start_runtime();
  Choices choices(std::move(params), earlier);

  ml::DataSpec data_spec = choose_data(choices, default_holdout);
  const bool predates_validation = options.resumes && !choices.given().has("validation");
  data_spec.validation = predates_validation ? 0 : choose_validation(choices, data_spec.holdout);
  data_spec.ignores_validation_files = predates_validation;
  ml::Dataset data = options.load(data_spec);
  choices.keep_names("features", data.features);
  choices.keep_names("labels", data.labels);
  for (const auto& [name, value] : encoding_params(data)) {
    choices.keep(name, value);
  }
  const ml::Objective objective = choose_objective(choices, data);
  keep_validation(choices, data, predates_validation);
  const std::string model_name = choices.take("model", default_model(data_spec.source, data.train));
  const ml::Preprocessing preprocessing = choose_preprocessing(choices, model_name, data);
  if (choices.given().has("fine_tune")) {
    choices.keep("fine_tune", choices.given().json("fine_tune"));
  }

  const ml::ModelSpec model_spec = choose_model(
      choices, model_name, preprocessing.shape_for(data.train.shape), objective.outputs);
  const auto seed = choices.given().find<std::int64_t>("seed").value_or(0);
  ml::seed_generators(ml::derive_seed(seed, ml::Stream::weights));
  auto model = ml::make_model(model_spec, device);
  const bool wants_amp = choices.given().get<bool>("amp");
  const bool is_amp_slow = wants_amp && !ml::has_fast_bfloat16(device);

  if (options.describes) {
    describe_data(data_spec.source, data, objective);
    if (data_spec.csv.features.empty()) {
      warn_of_identifiers(data.features);
    }
    ml::say("Model: ", model_spec.name, " with the loss ", ml::name_of(objective.loss), ", on ",
            ml::describe(device));
    if (is_amp_slow) {
      ml::say(
          device.is_cpu()
              ? "Warning: this CPU has no bfloat16, so it runs faster without the parameter 'amp'"
              : "Warning: this GPU has no bfloat16, so it computes in float32 despite the "
                "parameter 'amp'");
    }
  }
  return {.data = std::move(data),
          .learner = {.model = std::move(model),
                      .objective = objective,
                      .preprocessing = preprocessing,
                      .device = device,
                      .amp = wants_amp && (device.is_cpu() || !is_amp_slow)},
          .model_name = model_spec.name,
          .record = choices.record()};
}

Json Setup::test(const ml::Examples& examples, std::int64_t batch_size) const {
  ml::Batches batches(examples, ml::consecutive_batches(examples.size(), batch_size));
  ml::Tally tally;
  while (!batches.done()) {
    learner.score(batches.next(), tally);
  }
  return score(tally);
}

Json Setup::score(const ml::Tally& tally) const {
  task::Fields fields = {{"loss", tally.loss / tally.examples}};
  if (learner.objective.loss != ml::Loss::mse) {
    fields.emplace_back("accuracy", static_cast<double>(tally.correct) / tally.examples);
  }
  return Json::object(fields);
}

ml::OptimizerSpec optimizer_spec(const Params& params) {
  const auto name = params.get<std::string>("optimizer");
  const auto momentum = params.get<double>("momentum");
  if (name != "sgd" && momentum != 0) {
    ml::say("Warning: momentum applies only to the optimizer sgd");
  }
  return {.name = name,
          .momentum = name == "sgd" ? momentum : 0,
          .weight_decay = params.find<double>("weight_decay").value_or(name == "adamw" ? 0.01 : 0)};
}

bool normalizes_batches(const ml::Model& model) {
  return std::ranges::any_of(
      model.buffers(), [](const auto& buffer) { return buffer.first.ends_with("running_var"); });
}

task::Metrics validation_metrics(const Json& score) {
  task::Metrics metrics;
  for (const auto& [name, value] : score.is_null() ? task::Fields() : score.fields()) {
    metrics.emplace_back("val_" + name, value.as<double>());
  }
  return metrics;
}

task::Metrics reported_metrics(const Json& score) {
  task::Metrics metrics = validation_metrics(score);
  if (const Json accuracy = score["accuracy"]; !accuracy.is_null()) {
    metrics.emplace_back("accuracy", accuracy.as<double>());
  }
  return metrics;
}

task::Fields result_of(const Json& test_score, const Json& validation_score) {
  task::Fields result = test_score.is_null() ? task::Fields() : test_score.fields();
  for (const auto& [name, value] : validation_metrics(validation_score)) {
    result.emplace_back(name, value);
  }
  return result;
}

std::string describe_score(const Json& score) {
  const std::string loss = ml::concat("loss ", std::setprecision(4), score["loss"].as<double>());
  return score["accuracy"].is_null()
             ? loss
             : ml::concat(loss, ", accuracy ", std::fixed, std::setprecision(2),
                          100 * score["accuracy"].as<double>(), '%');
}

}  // namespace jobq::training
