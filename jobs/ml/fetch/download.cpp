#include "jobs/ml/fetch/download.hpp"

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include <curl/curl.h>

#include "base/certificate_bundle.hpp"
#include "base/environment.hpp"
#include "jobs/ml/error.hpp"
#include "jobs/ml/log.hpp"

namespace jobq::ml {
namespace {

constexpr curl_off_t max_bytes = 256'000'000;

int show_progress(void* state, curl_off_t total, curl_off_t received, curl_off_t, curl_off_t) {
  curl_off_t& tenths_shown = *static_cast<curl_off_t*>(state);
  if (total >= 1'000'000 && 10 * received / total > tenths_shown) {
    tenths_shown = 10 * received / total;
    say("  ", 10 * tenths_shown, "% of ", total / 1'000'000, " MB");
  }
  return received > max_bytes ? 1 : 0;
}

}  // namespace

void download(const std::string& url, const std::filesystem::path& file) {
  const auto unwritable = [&] {
    return Error("cannot write ", file.string(), ": ", std::generic_category().message(errno));
  };
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> out(std::fopen(file.c_str(), "wbe"),
                                                            std::fclose);
  if (!out) {
    throw unwritable();
  }
  const std::unique_ptr<CURL, void (*)(CURL*)> curl(curl_easy_init(), curl_easy_cleanup);
  if (!curl) {
    throw Error("cannot start libcurl");
  }
  std::array<char, CURL_ERROR_SIZE> reason{};
  curl_off_t tenths_shown = 0;
  curl_easy_setopt(curl.get(), CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl.get(), CURLOPT_WRITEDATA, out.get());
  curl_easy_setopt(curl.get(), CURLOPT_ERRORBUFFER, reason.data());
  curl_easy_setopt(curl.get(), CURLOPT_FAILONERROR, 1L);
  curl_easy_setopt(curl.get(), CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(curl.get(), CURLOPT_MAXREDIRS, 10L);
  curl_easy_setopt(curl.get(), CURLOPT_CONNECTTIMEOUT, 15L);
  curl_easy_setopt(curl.get(), CURLOPT_LOW_SPEED_LIMIT, 1000L);
  curl_easy_setopt(curl.get(), CURLOPT_LOW_SPEED_TIME, 30L);
  curl_easy_setopt(curl.get(), CURLOPT_MAXFILESIZE_LARGE, max_bytes);
  curl_easy_setopt(curl.get(), CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(curl.get(), CURLOPT_XFERINFOFUNCTION, show_progress);
  curl_easy_setopt(curl.get(), CURLOPT_XFERINFODATA, &tenths_shown);
  if (const std::string bundle = certificate_bundle(current_environment()); !bundle.empty()) {
    curl_easy_setopt(curl.get(), CURLOPT_CAINFO, bundle.c_str());
  }

  say("Downloading ", url);
  const CURLcode status = curl_easy_perform(curl.get());
  if (status == CURLE_WRITE_ERROR || std::fflush(out.get()) != 0) {
    throw unwritable();
  }
  if (status != CURLE_OK) {
    throw Error(reason[0] != '\0' ? reason.data() : curl_easy_strerror(status));
  }
}

}  // namespace jobq::ml
