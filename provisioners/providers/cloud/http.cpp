#include "provisioners/providers/cloud/http.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <format>
#include <new>

#include <curl/curl.h>

#include "base/certificate_bundle.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace jobq::provisioners {
namespace {

constexpr std::size_t most_megabytes = 16;

Millis read_timeout(const Environment& environment) {
  const std::string text(trim(value_of(environment, "JQ_API_TIMEOUT")));
  try {
    // To libcurl, zero means for ever.
    return text.empty()
               ? std::chrono::minutes(1)
               : std::clamp<Millis>(parse_duration(text), Millis(1), std::chrono::hours(1));
  } catch (const UsageError& error) {
    throw UserError(std::string("JQ_API_TIMEOUT: ") + error.what());
  }
}

std::string take(char* text) {
  const std::unique_ptr<char, void (*)(void*)> owned(text, curl_free);
  return owned ? owned.get() : "";
}

std::string part_of(CURLU* url, CURLUPart part) {
  char* text = nullptr;
  curl_url_get(url, part, &text, 0);
  return take(text);
}

bool is_loopback(const std::string& host) {
  in_addr address{};
  return host == "localhost" || host == "[::1]" ||
         (::inet_pton(AF_INET, host.c_str(), &address) == 1 && ntohl(address.s_addr) >> 24U == 127);
}

std::size_t add_to_body(char* bytes, std::size_t /*one*/, std::size_t count, void* body) {
  std::string& text = *static_cast<std::string*>(body);
  if (text.size() + count > most_megabytes << 20U) {
    return CURL_WRITEFUNC_ERROR;
  }
  text.append(bytes, count);
  return count;
}

HttpReply::Outcome outcome_of(CURLcode code) {
  switch (code) {
    case CURLE_OK:
      return HttpReply::Outcome::answered;
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_SSL_CONNECT_ERROR:
      return HttpReply::Outcome::unsent;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
      return HttpReply::Outcome::untrusted;
    default:
      return HttpReply::Outcome::lost;
  }
}

}  // namespace

BaseUrl read_base_url(const Environment& environment, std::string_view variable,
                      std::string_view usual) {
  std::string text(trim(value_of(environment, variable)));
  if (text.empty()) {
    text = usual;
  }
  text.erase(text.find_last_not_of('/') + 1);
  const std::unique_ptr<CURLU, void (*)(CURLU*)> url(curl_url(), curl_url_cleanup);
  const bool parses = curl_url_set(url.get(), CURLUPART_URL, text.c_str(), 0) == CURLUE_OK;
  const std::string scheme = part_of(url.get(), CURLUPART_SCHEME);
  // The value is not shown: it may hold a password.
  if (!parses || (scheme != "https" && scheme != "http") ||
      text.find_first_of("@?#") != std::string::npos) {
    throw UserError(
        std::format("{} must be a plain address like {}; correct it or unset it", variable, usual));
  }
  const bool is_here = is_loopback(part_of(url.get(), CURLUPART_HOST));
  if (scheme == "http" && !is_here) {
    throw UserError(std::format("{} is {}, where the key would travel unencrypted; use https://",
                                variable, quote(text)));
  }
  return {.text = text, .is_loopback = is_here};
}

Http::Http(BaseUrl base, const Environment& environment)
    : base_(std::move(base)),
      certificates_(certificate_bundle(environment)),
      timeout_(read_timeout(environment)),
      curl_(curl_easy_init(), curl_easy_cleanup) {
  if (!curl_) {
    throw std::bad_alloc();
  }
}

HttpReply Http::send(const std::string& method, const std::string& path, const std::string& json,
                     const std::string& key) {
  CURL* curl = curl_.get();
  curl_slist* lines = nullptr;
  for (const std::string& line :
       {"Authorization: Bearer " + key, std::string("Content-Type: application/json"),
        std::string("Accept: application/json"), std::string("Expect:")}) {
    lines = curl_slist_append(lines, line.c_str());
  }
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(lines, curl_slist_free_all);
  HttpReply reply;
  std::array<char, CURL_ERROR_SIZE> failure{};

  curl_easy_setopt(curl, CURLOPT_URL, (base_.text + path).c_str());
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method.c_str());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "jobq");
  curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "");
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, add_to_body);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &reply.body);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, failure.data());
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, 15L);
  curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, long{timeout_.count()});
  if (!json.empty()) {
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, json.c_str());
    // libcurl sends a request again, unasked, if a connection that it has reused closes without an
    // answer. A create would then be made twice.
    curl_easy_setopt(curl, CURLOPT_FRESH_CONNECT, 1L);
  }
  if (!certificates_.empty()) {
    curl_easy_setopt(curl, CURLOPT_CAINFO, certificates_.c_str());
  }
  if (base_.is_loopback) {
    curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");
  }

  const CURLcode code = curl_easy_perform(curl);
  reply.outcome = outcome_of(code);
  if (code == CURLE_OK) {
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    reply.status = static_cast<int>(status);
    for (curl_header* header = nullptr;
         (header = curl_easy_nextheader(curl, CURLH_HEADER, -1, header)) != nullptr;) {
      std::string& value = reply.headers[lowercase(header->name)];
      value.append(value.empty() ? "" : ", ").append(header->value);
    }
  } else if (code == CURLE_WRITE_ERROR) {
    reply.failure = std::format("the reply is larger than the limit of {}M", most_megabytes);
  } else {
    reply.failure = failure[0] != '\0' ? failure.data() : curl_easy_strerror(code);
  }
  // Forgets the key, and the pointers into this frame. The connection stays.
  curl_easy_reset(curl);
  return reply;
}

std::string url_encoded(const std::string& text) {
  return take(curl_easy_escape(nullptr, text.c_str(), static_cast<int>(text.size())));
}

}  // namespace jobq::provisioners
