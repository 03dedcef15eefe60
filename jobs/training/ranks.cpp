#include "jobs/training/ranks.hpp"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include <ATen/ops/tensor.h>

#include "base/text.hpp"
#include "jobs/ml/data/batches.hpp"
#include "jobs/ml/log.hpp"
#include "jobs/ml/ranks/checksum.hpp"

namespace jobq::training {
namespace {

std::string summary(const ml::Examples& examples) {
  return ml::concat(examples.size(), " examples with the checksum ", ml::checksum(examples));
}

std::string model_summary(const std::string& name, const Json& rule) {
  const auto is_named = [&](const Json& built_in) { return built_in.as<std::string>() == name; };
  return std::ranges::any_of(rule["choices"].items(), is_named)
             ? name
             : ml::concat("a file with the checksum ", ml::file_checksum(name));
}

/// As a message shows it.
std::string shown(const Json& fact) {
  if (fact.is_null()) {
    return "none";
  }
  return fact.text().starts_with('"') ? quote(fact.as<std::string>()) : fact.text();
}

}  // namespace

ml::Group join_ranks(const Params& params) {
  const ml::Membership membership = ml::read_membership();
  if (membership.size > 1) {
    ml::say("Rank ", membership.rank, " of ", membership.size, ", meeting the others at ",
            membership.master, " port ", membership.port);
  }
  return {membership, std::chrono::seconds(params.get<std::int64_t>("rank_timeout"))};
}

void require_agreement(ml::Group& group, std::string_view description, const Params& params,
                       const Setup& setup, task::Fields other_facts) {
  if (group.size() == 1) {
    return;
  }
  const Json rules = Json::from_text(description)["params"];
  task::Fields facts = std::move(other_facts);
  facts.emplace_back("the training set", summary(setup.data.train));
  facts.emplace_back("the validation set", summary(setup.data.validation));
  facts.emplace_back("the test set", summary(setup.data.test));
  facts.emplace_back("the rows without a target", summary(setup.data.unlabelled));
  facts.emplace_back("the model", model_summary(setup.model_name, rules["model"]));
  for (const auto& [name, rule] : rules.fields()) {
    if (rule["type"].as<std::string>() != "path") {
      const Json settled = setup.record[name];
      facts.emplace_back(ml::concat("the parameter '", name, "'"),
                         settled.is_null() ? params.json(name) : settled);
    }
  }

  const std::vector<std::string> all = group.gather(Json::object(facts).text());
  for (std::size_t rank = 1; rank < all.size(); ++rank) {
    const Json theirs = Json::from_text(all[rank]);
    for (const auto& [name, first] : Json::from_text(all[0]).fields()) {
      if (theirs[name].text() != first.text()) {
        group.leave();
        throw ml::Error("the ranks disagree on ", name, ": rank 0 has ", shown(first), " and rank ",
                        rank, " has ", shown(theirs[name]),
                        "; give every host the same files and parameters");
      }
    }
  }
  ml::say("Connected by ", group.choose_backend(setup.learner.device));
}

void compare_weights(ml::Group& group, const std::filesystem::path& file) {
  if (group.size() == 1) {
    return;
  }
  const std::vector<std::string> sums = group.gather(std::to_string(ml::file_checksum(file)));
  for (std::size_t rank = 1; rank < sums.size(); ++rank) {
    if (sums[rank] != sums[0]) {
      ml::say("Warning: rank ", rank, " has another file of weights than rank 0; all use rank 0's");
    }
  }
}

Json test_together(ml::Group& group, const Setup& setup, const ml::Examples& examples,
                   const TestOptions& options) {
  if (examples.size() == 0) {
    return Json::object({});
  }
  // They are the batches that one rank would take, so they round as those would.
  const std::int64_t count = std::min(options.most, examples.size());
  const std::int64_t size = std::min(options.batch_size, count);
  ml::Batches batches(examples, ml::consecutive_batches(count, size, group.rank(), group.size()));
  ml::Tally own;
  for (std::int64_t first = group.rank() * size; !batches.done() && !options.give_up();
       first += group.size() * size) {
    const at::Tensor outputs = setup.learner.score(batches.next(), own);
    if (options.observe) {
      options.observe(first, outputs);
    }
  }

  const at::Tensor sums = at::tensor(
      {own.loss, static_cast<double>(own.correct), static_cast<double>(own.examples)}, at::kDouble);
  group.sum(sums);
  const ml::Tally tally{.loss = sums[0].item<double>(),
                        .correct = sums[1].item<std::int64_t>(),
                        .examples = sums[2].item<std::int64_t>()};
  return tally.examples == count ? setup.score(tally) : Json();
}

}  // namespace jobq::training
