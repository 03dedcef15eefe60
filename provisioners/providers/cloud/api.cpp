#include "provisioners/providers/cloud/api.hpp"

#include <algorithm>
#include <ctime>
#include <format>
#include <thread>

#include <curl/curl.h>

#include "base/command_line/arguments.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "provisioners/providers/cloud/fields.hpp"
#include "provisioners/provisioner.hpp"

namespace jobq::provisioners {
namespace {

using namespace std::chrono_literals;
using Outcome = HttpReply::Outcome;

/// Their pauses add up to more than the 3 s that vast.ai wants between two destroys.
constexpr int most_tries = 4;
constexpr Millis first_pause = 500ms;
constexpr Millis longest_block = 15s;
/// Machines may be billing meanwhile, so no service is believed that asks for more.
constexpr std::chrono::seconds longest_pause = 10min;

Millis uptime() {
  return system_clock().uptime();
}

std::string header(const HttpReply& reply, const std::string& name) {
  const auto found = reply.headers.find(name);
  return found == reply.headers.end() ? "" : found->second;
}

/// From `Retry-After`, or from a window of `RateLimit` with nothing left: `"minute";r=0;t=12`.
Millis pause_asked_for(const HttpReply& reply) {
  const std::string retry_after = header(reply, "retry-after");
  std::int64_t seconds = read_integer(retry_after).value_or(0);
  if (retry_after.ends_with("GMT")) {
    seconds = curl_getdate(retry_after.c_str(), nullptr) - std::time(nullptr);
  }
  for (const std::string& window : split(header(reply, "ratelimit"), ',')) {
    constexpr std::string_view spent = ";r=0;t=";
    if (const std::size_t at = window.find(spent); at != std::string::npos) {
      seconds = std::max(seconds, read_integer(trim(window.substr(at + spent.size()))).value_or(0));
    }
  }
  return std::clamp(std::chrono::seconds(seconds), 0s, longest_pause);
}

JsonValue json_or_null(const std::string& text) {
  try {
    return parse_json(text);
  } catch (const JsonError&) {
    return {};
  }
}

/// Only the members that explain: the others may hold an instance's key or its variables.
void gather_words(const JsonValue& value, std::vector<std::string>& words) {
  if (value.is(JsonValue::Kind::string) && !trim(value.text).empty()) {
    words.emplace_back(trim(value.text));
  } else if (value.is(JsonValue::Kind::array)) {
    for (const JsonValue& item : value.items) {
      gather_words(item, words);
    }
  }
  for (const char* name : {"error", "msg", "message", "detail", "errors"}) {
    if (const JsonValue* member = value.find(name)) {
      gather_words(*member, words);
    }
  }
}

std::string explanation(const HttpReply& reply, const JsonValue& body, const std::string& key) {
  std::vector<std::string> words;
  gather_words(body, words);
  const std::string_view raw = trim(reply.body);
  const bool is_prose = raw.find_first_of("{<") == std::string_view::npos && !body.is_container();
  std::string text = words.empty() && is_prose ? first_line(raw) : join(words, ": ");
  constexpr std::string_view stand_in = "KEY";
  for (std::size_t at = text.find(key); at != std::string::npos;
       at = text.find(key, at + stand_in.size())) {
    text.replace(at, key.size(), stand_in);
  }
  return std::format("HTTP {}{}{}", reply.status, text.empty() ? "" : ", " + quote(text),
                     reply.status / 100 == 3 ? "; a redirect is never followed with a key" : "");
}

/// In whole minutes, since each change in a pool's trouble is logged.
std::string describe_pause(Millis end) {
  return "its rate limit asks for a pause of up to " +
         format_duration(std::chrono::ceil<std::chrono::minutes>(end - uptime()));
}

/// vast.ai can refuse a key with status 404.
bool is_key_refused(const ApiReply& reply) {
  return reply.status == 401 || text_at(reply.body, "error") == "auth_error" ||
         (reply.status == 404 && text_at(reply.body, "msg").starts_with("Session expired"));
}

std::string advise_on(const AccountKey& key, const ApiReply& reply) {
  if (text_at(reply.body, "msg").find("Two Factor") != std::string::npos) {
    return "run 'vastai tfa login', and leave VAST_API_KEY unset";
  }
  return std::format("the key in {} is refused, so check it and its permissions", key.source);
}

bool is_servers_fault(int status) {
  return status >= 500 || status == 408;
}

}  // namespace

bool ApiReply::ok() const {
  return status / 100 == 2 && text_at(body, "success") != "false";
}

Api::Api(std::string vendor, const BaseUrl& base, KeyPlaces key_places, Environment environment)
    : vendor_(std::move(vendor)),
      url_(base.text),
      key_places_(std::move(key_places)),
      environment_(std::move(environment)),
      http_(base, environment_) {}

ApiReply Api::call(const ApiRequest& request) {
  const Millis start = uptime();
  Millis pause = first_pause;
  for (int tries = 1; await_turn(request.purpose); ++tries, pause *= 2) {
    auto [outcome, reply] = send(request);
    if (outcome == Outcome::answered && reply.status != 429 && !is_servers_fault(reply.status)) {
      return std::move(reply);
    }
    Millis& turn = not_before_[request.purpose];
    if (turn - uptime() > longest_block) {
      throw ProviderError(std::format("{}; {}", reply.complaint, describe_pause(turn)));
    }
    if (tries == most_tries || uptime() - start > longest_block) {
      throw ProviderError(reply.complaint);
    }
    turn = std::max(turn, uptime() + pause);
  }
  throw ProviderError(rate_limited(request.purpose));
}

JsonValue Api::fetch(const ApiRequest& request, std::string_view expected) {
  ApiReply reply = call(request);
  if (!reply.ok()) {
    throw ProviderError(reply.complaint);
  }
  // Taking such a reply for an empty list would write off machines that still bill.
  const JsonValue* list = reply.body.find(expected);
  if (list == nullptr || !(list->is(JsonValue::Kind::array) || list->is(JsonValue::Kind::null))) {
    throw ProviderError(std::format("{}, with no list of {}", reply.complaint, expected));
  }
  return std::move(reply.body);
}

ApiReply Api::call_once(const ApiRequest& request, Millis gap) {
  if (!await_turn(request.purpose)) {
    throw NoOfferError(rate_limited(request.purpose));
  }
  auto [outcome, reply] = send(request);
  Millis& turn = not_before_[request.purpose];
  turn = std::max(turn, uptime() + gap);
  if (outcome == Outcome::unsent || reply.status == 429) {
    throw NoOfferError(reply.complaint);
  }
  if (outcome == Outcome::lost || is_servers_fault(reply.status)) {
    throw ProviderError(reply.complaint);
  }
  return std::move(reply);
}

void Api::check_permission(const ApiRequest& request) {
  // A service that is busy or failing says nothing about the key.
  if (const ApiReply reply = send(request).second; reply.status == 403) {
    throw UserError(reply.complaint +
                    "; the key may only read, so give it the permission to write");
  }
}

bool Api::await_turn(const std::string& purpose) {
  const Millis pause = not_before_[purpose] - uptime();
  if (pause > longest_block) {
    return false;
  }
  std::this_thread::sleep_for(pause);
  return true;
}

std::string Api::rate_limited(const std::string& purpose) const {
  return std::format("cannot {} at {}: {}", purpose, vendor_,
                     describe_pause(not_before_.at(purpose)));
}

std::pair<Outcome, ApiReply> Api::send(const ApiRequest& request) {
  const AccountKey key = find_account_key(key_places_, environment_, expired_session_);
  const HttpReply answer = http_.send(request.method, request.path, request.body, key.secret);
  const std::string cannot = std::format("cannot {} at {}: ", request.purpose, vendor_);
  if (answer.outcome == Outcome::untrusted) {
    throw UserError(cannot + answer.failure +
                    "; install ca-certificates, or name the right bundle in SSL_CERT_FILE");
  }
  if (answer.outcome != Outcome::answered) {
    return {answer.outcome, {.complaint = cannot + answer.failure}};
  }
  ApiReply reply{.status = answer.status, .body = json_or_null(answer.body)};
  reply.complaint = cannot + explanation(answer, reply.body, key.secret);
  const std::string error = text_at(reply.body, "error");
  // vast.ai's quota of searches is for the day.
  not_before_[request.purpose] =
      uptime() + (error == "search_quota_exceeded" ? longest_pause : pause_asked_for(answer));
  if (key.is_session && is_key_refused(reply)) {
    expired_session_ = key.secret;
    return send(request);
  }
  const bool is_forbidden = reply.status == 403 && request.method == "GET";
  if (is_key_refused(reply) || (is_forbidden && reply.body.is_container())) {
    throw UserError(std::format("{}; {}", reply.complaint, advise_on(key, reply)));
  }
  if (reply.status == 402 || error == "insufficient_credit") {
    throw UserError(reply.complaint + "; add credit to the account");
  }
  return {Outcome::answered, std::move(reply)};
}

}  // namespace jobq::provisioners
