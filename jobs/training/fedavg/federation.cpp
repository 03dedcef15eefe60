#include "jobs/training/fedavg/federation.hpp"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "base/text.hpp"
#include "descriptions.hpp"
#include "jobs/ml/data/random.hpp"
#include "jobs/training/checkpoint.hpp"
#include "jobs/training/copies.hpp"
#include "jobs/training/plan.hpp"

namespace jobq::training {
namespace {

constexpr std::int64_t default_clients = 10;
constexpr std::int64_t default_users_steps = 10;

/// An object of several labels is one entry, whatever commas it has.
std::vector<std::string> label_entries(const Params& params) {
  const std::string text = params.json("client_labels").text();
  return text.starts_with('{') ? std::vector{text} : params.names("client_labels");
}

std::int64_t count_clients(const Params& params, std::size_t listed) {
  return params.find<std::int64_t>("clients").value_or(
      listed > 1 ? static_cast<std::int64_t>(listed) : default_clients);
}

void check_list(const Params& params, const std::string& name,
                const std::vector<std::string>& values, std::int64_t clients) {
  if (params.has(name) && values.size() != 1 && std::ssize(values) != clients) {
    throw Misuse("the parameter '", name, "' has ", values.size(), " entries for ", clients,
                 " clients; give one for all, or one for each");
  }
}

void check_command(const Json& command) {
  if (command.text().starts_with('[')
          ? command.items().empty()
          : !command.text().starts_with('"') ||
                command.as<std::string>().find_first_not_of(" \t\n") == std::string::npos) {
    throw Misuse("the parameter 'client_command' is ", quote(command.text()),
                 R"(; give a line such as python3 client.py, or ["python3", "client.py"])");
  }
}

/// One for each round and client, or short rounds would all see the same first batches. It fits
/// the 32 bits that NumPy takes.
std::int64_t client_seed(std::int64_t seed, std::int64_t round, std::int64_t rank) {
  const auto derived = [](std::int64_t from, std::int64_t index) {
    return static_cast<std::int64_t>(ml::derive_seed(from, ml::Stream::client, index) >> 33U);
  };
  return derived(derived(seed, round), rank);
}

/// Has the files that the queue gave the server go to a client too. Returns the client's `data`.
Json pass_on_files(task::Fields& params) {
  task::Fields data;
  for (auto& [name, value] : params) {
    if ((name == "data" || name == "model") && path_as_written(value.as<std::string>())) {
      data.emplace_back("fedavg-" + name, value);
      value = "{jq.data.fedavg-" + name + "}";
    }
  }
  return data.empty() ? Json() : Json::object(data);
}

}  // namespace

Federation::Federation(Params params)
    : params_(std::move(params)),
      labels_(label_entries(params_)),
      data_(params_.names("client_data")),
      size_(count_clients(params_, std::max(labels_.size(), data_.size()))),
      per_round_(params_.find<std::int64_t>("clients_per_round").value_or(size_)) {
  check_list(params_, "client_labels", labels_, size_);
  check_list(params_, "client_data", data_, size_);
  if (per_round_ > size_) {
    throw Misuse("the parameter 'clients_per_round' is ", per_round_, ", but there are only ",
                 size_, " clients; lower it, or raise 'clients'");
  }
  if (const auto least = params_.get<std::int64_t>("min_clients"); least > per_round_) {
    throw Misuse("the parameter 'min_clients' is ", least, ", but a round has only ", per_round_,
                 " clients; lower it");
  }
  if (!server_tests() && params_.has("categorical")) {
    throw Misuse("a server without data cannot find categories; list them in the parameter ",
                 R"('categories', as in {"site": ["lima", "oslo"]})");
  }
  if (params_.has("client_command")) {
    check_command(params_.json("client_command"));
  }
}

std::optional<Partition> Federation::partition() const {
  if (params_.has("client_command") || params_.has("client_data")) {
    return std::nullopt;
  }
  return Partition{.kind = params_.find<std::string>("partition").value_or("iid"),
                   .seed = params_.get<std::int64_t>("seed"),
                   .fraction = params_.get<double>("fraction"),
                   .shards_per_client = params_.get<std::int64_t>("shards_per_client"),
                   .alpha = params_.get<double>("alpha")};
}

bool Federation::server_tests() const {
  if (params_.has("client_command")) {
    return params_.has("model");
  }
  return params_.has("data") || !params_.has("client_data");
}

std::vector<std::int64_t> Federation::participants(std::int64_t round) const {
  std::vector<std::int64_t> ranks = ml::shuffled_rows(
      size_, ml::derive_seed(params_.get<std::int64_t>("seed"), ml::Stream::participants, round));
  ranks.resize(static_cast<std::size_t>(per_round_));
  std::ranges::sort(ranks);
  return ranks;
}

std::vector<Json> Federation::tasks(const Request& request, const Json& setup, std::int64_t server,
                                    std::int64_t attempt) const {
  Params train = training(request.round, setup);
  std::vector<Json> entries;
  for (const std::int64_t rank : participants(request.round)) {
    train.set("seed", client_seed(params_.get<std::int64_t>("seed"), request.round, rank));
    const task::Fields params = {{"round", request.round},   {"rank", rank},
                                 {"world_size", size_},      {"trains", request.trains},
                                 {"tests", !server_tests()}, {"proximal", params_.json("proximal")},
                                 {"parent_attempt", attempt}};
    task::Fields entry = params_.has("client_command") ? users_client(request, rank, params, train)
                                                       : builtin_client(rank, params, train);
    entry.emplace_back("name", request.trains
                                   ? ml::concat("round-", request.round, "-client-", rank)
                                   : ml::concat("test-client-", rank));
    entry.emplace_back("from_checkpoint", server);
    entry.emplace_back("ephemeral", true);
    std::ranges::move(placement(rank), std::back_inserter(entry));
    entries.push_back(Json::object(entry));
  }
  return entries;
}

std::string Federation::own(const std::vector<std::string>& values, std::int64_t rank) const {
  constexpr std::string_view placeholder = "{rank}";
  std::string value = values.at(std::ssize(values) == size_ ? static_cast<std::size_t>(rank) : 0);
  for (std::size_t at = 0; (at = value.find(placeholder, at)) != std::string::npos;) {
    value.replace(at, placeholder.size(), std::to_string(rank));
  }
  return value;
}

task::Fields Federation::placement(std::int64_t rank) const {
  task::Fields options = {{"deadline", params_.json("round_timeout")}};
  for (const std::string option : {"cpus", "gpus", "memory", "pool", "retries"}) {
    options.emplace_back(option, params_.json("client_" + option));
  }
  if (!labels_.empty()) {
    const std::string label = own(labels_, rank);
    options.emplace_back("labels", label.starts_with('{') ? Json::from_text(label) : Json(label));
  }
  return options;
}

Params Federation::training(std::int64_t round, const Json& setup) const {
  Params train(train_description);
  for (const task::Fields& source : {setup.fields(), params_.fields()}) {
    for (const auto& [name, value] : source) {
      const bool is_of_servers_data =
          !data_.empty() && (name == "data" || name == "holdout" || name == "decimal" ||
                             name == "encoding" || name == "exclude");
      const bool is_of_clients_data = !server_tests() && params_.has(name);
      if (train.knows(name) && name != "init" && (!is_of_servers_data || is_of_clients_data)) {
        train.set(name, value);
      }
    }
  }
  // The server has settled these. Clients that each found their own categories would disagree.
  train.set("validation", setup["validation"]);
  if (!data_.empty() && !train.has("categories")) {
    train.set("categories", Json::object({}));
  }
  // A round is to the server what an epoch is to train.
  train.set("lr", Plan(train, /*examples=*/1, /*lone_examples=*/true).learning_rate(round - 1));
  train.set("gamma", 1);
  train.set("epochs", params_.json("local_epochs"));
  train.set("steps", params_.json("local_steps"));
  return train;
}

task::Fields Federation::builtin_client(std::int64_t rank, task::Fields params,
                                        Params training) const {
  if (const std::optional<Partition> shared = partition()) {
    params.emplace_back("partition", shared->to_json());
    training.set("fraction", 1);
  }
  task::Fields train = training.fields();
  const Json data = pass_on_files(train);
  if (!data_.empty()) {
    train.emplace_back("data", own(data_, rank));  // As it is: it is a path on another host.
  }
  params.emplace_back("train", Json::object(train));
  return {{"job", "fedavg-client"}, {"params", Json::object(params)}, {"data", data}};
}

task::Fields Federation::users_client(const Request& request, std::int64_t rank,
                                      task::Fields params, const Params& training) const {
  params.emplace_back("seed", training.json("seed"));
  if (params_.has("partition")) {
    params.emplace_back("partition", params_.json("partition"));
  }
  if (data_.empty() && params_.has("data")) {
    params.emplace_back("data", params_.json("data"));
  }
  const Json data = pass_on_files(params);
  if (!data_.empty()) {
    params.emplace_back("data", own(data_, rank));
  }
  const std::int64_t steps =
      request.trains ? params_.find<std::int64_t>("local_steps").value_or(default_users_steps) : 0;
  const std::array<std::pair<std::string, std::string>, 7> flags = {
      {{"--params", ml::concat("{jq.checkpoint}/", weights_file)},
       {"--output", ml::concat("{jq.output}/", weights_file)},
       {"--rank", std::to_string(rank)},
       {"--world-size", std::to_string(size_)},
       {"--local-steps", std::to_string(steps)},
       {"--lr", training.json("lr").text()},
       {"--batch-size", training.json("batch_size").text()}}};

  const Json command = params_.json("client_command");
  const bool is_line = command.text().starts_with('"');
  std::vector<Json> words;
  if (is_line) {
    const auto line = command.as<std::string>();
    words.emplace_back(line.substr(0, line.find_last_not_of(" \t\r\n") + 1));
  } else {
    words = command.items();
  }
  for (const auto& [flag, value] : flags) {
    words.insert(words.end(), {flag, value});
  }
  return {{"command", Json::array(words)},
          {"shell", is_line},
          {"params", Json::object(params)},
          {"data", data}};
}

}  // namespace jobq::training
