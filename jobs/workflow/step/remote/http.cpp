#include <array>
#include <cstdio>
#include <memory>

#include <curl/curl.h>

#include "base/certificate_bundle.hpp"
#include "base/text.hpp"
#include "jobs/workflow/step/remote/servers.hpp"
#include "jobs/workflow/step/step.hpp"

namespace jobq::step {
namespace {

using Headers = std::unique_ptr<curl_slist, void (*)(curl_slist*)>;

Headers headers_of(const Location& http) {
  Headers headers(nullptr, curl_slist_free_all);
  for (const JsonValue& header : http.list("headers")) {
    const std::string& name = header.find("name")->text;
    // A value that a step wrote may end with a newline.
    const std::string line = name + ": " + std::string(trim(header.find("value")->text));
    if (line.find_first_of("\r\n") != std::string::npos) {
      throw StepError("the header " + quote(name) + " has more than one line");
    }
    headers.reset(curl_slist_append(headers.release(), line.c_str()));
  }
  return headers;
}

}  // namespace

bool download(const Location& http, const fs::path& to) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(to.c_str(), "wbe"), std::fclose);
  const std::unique_ptr<CURL, void (*)(CURL*)> owner(curl_easy_init(), curl_easy_cleanup);
  if (!file || !owner) {
    throw_errno("write", to);
  }
  CURL* const curl = owner.get();
  const Headers headers = headers_of(http);
  std::array<char, CURL_ERROR_SIZE> reason{};
  curl_easy_setopt(curl, CURLOPT_URL, http.text("url").c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "jobq");
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, file.get());
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, reason.data());
  curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
  curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(curl, CURLOPT_MAXREDIRS, 10L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, 30L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, 300L);
  if (const Location login = http.part("auth").part("basicAuth"); login) {
    curl_easy_setopt(curl, CURLOPT_USERNAME, login.secret("usernameSecret").c_str());
    curl_easy_setopt(curl, CURLOPT_PASSWORD, login.secret("passwordSecret").c_str());
  }
  if (const std::string bundle = certificate_bundle(current_environment()); !bundle.empty()) {
    curl_easy_setopt(curl, CURLOPT_CAINFO, bundle.c_str());
  }

  const CURLcode code = curl_easy_perform(curl);
  if (code == CURLE_WRITE_ERROR || std::fflush(file.get()) != 0) {
    throw_errno("write", to);
  }
  long status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  if (status == 404) {
    return false;
  }
  if (code != CURLE_OK) {
    throw StepError(reason[0] != '\0' ? reason.data() : curl_easy_strerror(code));
  }
  return true;
}

}  // namespace jobq::step
