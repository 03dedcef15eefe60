#include "jobs/training/fedavg/replies.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.hpp"
#include "jobs/training/checkpoint.hpp"

namespace jobq::training {
namespace {

/// More than any client has, and little enough that sums stay finite.
constexpr double most_examples = 1e15;

std::optional<double> finite_number(const Json& value) {
  try {
    const auto number = value.as<double>();
    return std::isfinite(number) ? std::optional(number) : std::nullopt;
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

std::optional<double> count_in(const Json& value) {
  const double count = finite_number(value).value_or(0);
  return count > 0 && count <= most_examples ? std::optional(count) : std::nullopt;
}

bool is_child(const Json& input) {
  return input["kind"].text() == Json("child").text();
}

Reply read_reply(const Json& input) {
  Reply reply{.rank = input["params"]["rank"].as<std::int64_t>(),
              .task = input["id"].as<std::int64_t>(),
              .parent_attempt = input["params"]["parent_attempt"].as<std::int64_t>(),
              .weights = input["output"].as<std::filesystem::path>() / weights_file,
              .result = input["result"]};
  const Json examples = reply.result["examples"];
  if (const auto state = input["state"].as<std::string>(); state != "succeeded") {
    reply.fault = state == "cancelled"
                      ? "it was late, or was cancelled"
                      : ml::concat("it failed, as 'jq show ", reply.task, "' tells");
  } else if (const std::optional<double> count = count_in(examples)) {
    reply.examples = *count;
  } else if (!examples.is_null()) {
    reply.fault = "its number of examples is " + quote(examples.text());
  }
  return reply;
}

/// Clients that all give no count weigh the same. Beside one that gives it, 1 would be a wild
/// guess.
void require_counts_of_all_or_none(std::vector<Reply>& replies) {
  const auto has_count = [](const Reply& reply) {
    return reply.fault.empty() && !reply.result["examples"].is_null();
  };
  if (std::ranges::none_of(replies, has_count)) {
    return;
  }
  for (Reply& reply : replies) {
    if (reply.fault.empty() && !has_count(reply)) {
      reply.fault = "its result has no 'examples', as those of other clients have";
    }
  }
}

std::optional<double> pooled(const std::vector<Reply>& replies, const char* name,
                             const char* count_name) {
  double sum = 0;
  double examples = 0;
  for (const Reply& reply : replies) {
    if (const auto value = finite_number(reply.result[name]); value && reply.fault.empty()) {
      const double count = count_in(reply.result[count_name]).value_or(reply.examples);
      sum += count * *value;
      examples += count;
    }
  }
  return examples > 0 ? std::optional(sum / examples) : std::nullopt;
}

Json score_from(const std::vector<Reply>& replies, const char* loss_name, const char* accuracy_name,
                const char* count_name) {
  task::Fields score;
  if (const auto loss = pooled(replies, loss_name, count_name)) {
    score.emplace_back("loss", *loss);
  }
  if (const auto accuracy = pooled(replies, accuracy_name, count_name)) {
    score.emplace_back("accuracy", *accuracy);
  }
  return score.empty() ? Json() : Json::object(score);
}

}  // namespace

std::string Reply::who() const {
  return ml::concat("client ", rank, " (task ", task, ")");
}

std::optional<std::vector<Reply>> find_replies(const std::vector<Json>& inputs,
                                               const Request& request,
                                               const std::vector<std::int64_t>& participants) {
  std::map<std::int64_t, Reply> by_rank;
  for (const Json& input : inputs) {
    const Json params = input["params"];
    if (is_child(input) && params["round"].as<std::int64_t>() == request.round &&
        params["trains"].as<bool>() == request.trains) {
      by_rank[params["rank"].as<std::int64_t>()] = read_reply(input);
    }
  }
  std::vector<Reply> replies;
  for (const std::int64_t rank : participants) {
    if (!by_rank.contains(rank)) {
      return std::nullopt;
    }
    replies.push_back(by_rank.at(rank));
  }
  require_counts_of_all_or_none(replies);
  return replies;
}

bool clients_may_test(const std::vector<Json>& inputs) {
  const auto has_tested = [](const Json& input) {
    const Json result = input["result"];
    return is_child(input) && !(result["accuracy"].is_null() && result["val_loss"].is_null());
  };
  return std::ranges::none_of(inputs, is_child) || std::ranges::any_of(inputs, has_tested);
}

Json pooled_score(const std::vector<Reply>& replies) {
  return score_from(replies, "val_loss", "accuracy", "test_examples");
}

Json pooled_test_score(const std::vector<Reply>& replies) {
  return score_from(replies, "final_loss", "final_accuracy", "final_examples");
}

std::optional<double> pooled_loss(const std::vector<Reply>& replies) {
  return pooled(replies, "loss", "examples");
}

}  // namespace jobq::training
