#pragma once

#include <map>
#include <string>

#include "base/clock.hpp"
#include "base/json_value.hpp"
#include "provisioners/providers/cloud/account_key.hpp"
#include "provisioners/providers/cloud/http.hpp"

namespace jobq::provisioners {

struct ApiRequest {
  /// To follow "cannot": "list the instances". Requests with one purpose share a rate limit.
  std::string purpose;
  std::string method = "GET";
  std::string path;
  /// JSON, or empty.
  std::string body;
};

struct ApiReply {
  int status = 0;
  /// Null unless it is JSON. It may hold secrets, so show `complaint` instead.
  JsonValue body;
  /// The purpose, the status and the service's own words, without the key.
  std::string complaint;

  /// vast.ai can fail with status 200.
  [[nodiscard]] bool ok() const;
};

/// A vendor's JSON API. The key is read for each request, so a mended file needs no restart.
/// A missing or refused key, an empty balance and a bad certificate throw UserError.
class Api {
 public:
  Api(std::string vendor, const BaseUrl& base, KeyPlaces key_places, Environment environment);

  [[nodiscard]] const std::string& url() const { return url_; }

  /// For what is safe to repeat. It tries a few times while the service is busy or failing, and
  /// then throws ProviderError. Any other answer is returned.
  ApiReply call(const ApiRequest& request);

  /// The same, but throws ProviderError unless the answer is a success with the member `expected`.
  JsonValue fetch(const ApiRequest& request, std::string_view expected);

  /// For a create, which is sent once, and no sooner than `gap` after the last. Throws
  /// NoOfferError if it cannot have been carried out, and ProviderError if it may have been.
  ApiReply call_once(const ApiRequest& request, Millis gap = {});

  /// Sends a change to something that does not exist, to see whether the key may make changes.
  void check_permission(const ApiRequest& request);

 private:
  /// False, at once, if the service has asked for a longer pause than is worth blocking for.
  bool await_turn(const std::string& purpose);
  [[nodiscard]] std::string rate_limited(const std::string& purpose) const;
  std::pair<HttpReply::Outcome, ApiReply> send(const ApiRequest& request);

  std::string vendor_;
  std::string url_;
  KeyPlaces key_places_;
  Environment environment_;
  Http http_;
  std::string expired_session_;
  /// By purpose, so that a spent quota of searches never holds up a destroy.
  std::map<std::string, Millis> not_before_;
};

}  // namespace jobq::provisioners
