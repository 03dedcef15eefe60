#include "base/paths.hpp"
#include "jobs/workflow/step/children.hpp"
#include "jobs/workflow/step/remote/servers.hpp"
#include "jobs/workflow/step/step.hpp"

namespace jobq::step {
namespace {

/// A path for rclone, and the variables that define its remote.
struct RclonePath {
  std::string path;
  Environment environment = current_environment();
};

/// Through variables, so that no key is on a command line.
void define_remote(const Location& s3, Environment& environment) {
  const auto set = [&](const std::string& name, const std::string& value) {
    environment["RCLONE_CONFIG_JOBQ_" + name] = value;
  };
  const std::string endpoint = s3.text("endpoint");
  const bool is_amazon = endpoint.empty() || endpoint == "s3.amazonaws.com";
  const std::string scheme = s3.flag("insecure") ? "http://" : "https://";
  set("TYPE", "s3");
  set("PROVIDER", is_amazon ? "AWS" : "Other");
  if (!is_amazon) {
    set("ENDPOINT", endpoint.find("://") == std::string::npos ? scheme + endpoint : endpoint);
  }
  set("REGION", s3.text("region"));
  set("NO_CHECK_BUCKET", "true");
  set("ACCESS_KEY_ID", s3.secret("accessKeySecret"));
  set("SECRET_ACCESS_KEY", s3.secret("secretKeySecret"));
  set("SESSION_TOKEN", s3.secret("sessionTokenSecret"));
  // Otherwise a public bucket would wait for a search of the cloud's metadata service.
  const bool has_own_login = s3.flag("useSDKCreds") || environment.contains("AWS_ACCESS_KEY_ID") ||
                             environment.contains("AWS_PROFILE");
  set("ENV_AUTH", has_own_login && !s3.part("accessKeySecret") ? "true" : "false");
}

RclonePath rclone_path(const Location& s3) {
  RclonePath found;
  if (!find_program("rclone", found.environment)) {
    throw StepError("'s3' needs rclone, which is not on the step's PATH; install it");
  }
  std::string store;
  if (!s3.text("bucket").empty()) {
    define_remote(s3, found.environment);
    store = "jobq:" + s3.text("bucket");
  } else if (!s3.text("endpoint").empty()) {
    throw StepError("it has an 'endpoint', so it needs a 'bucket'");
  } else if (store = value_of(found.environment, "JQ_ARTIFACT_REPOSITORY"); store.empty()) {
    throw StepError(
        "it has no 'bucket'; give 'jq submit' the option --env JQ_ARTIFACT_REPOSITORY=PLACE, with "
        "a folder or rclone's REMOTE:BUCKET");
  }
  found.path = store + "/" + s3.text("key");
  return found;
}

Words rclone_copy(const std::string& from, const std::string& to) {
  return {
      "rclone", "copyto", "--quiet", "--ask-password=false", "--retries=1", "--low-level-retries=5",
      "--",     from,     to};
}

/// A form leaves a key empty to mean no artifact, and not the whole bucket.
bool has_key(const Location& s3) {
  return s3.text("key").find_first_not_of('/') != std::string::npos;
}

}  // namespace

bool copy_from_s3(const Location& s3, const fs::path& to) {
  if (!has_key(s3)) {
    return false;
  }
  constexpr int no_such_folder = 3;
  const RclonePath from = rclone_path(s3);
  const ToolEnd end = run_tool(rclone_copy(from.path, to), from.environment);
  if (end.exit_code != 0 && (end.exit_code != no_such_folder || fs::exists(to))) {
    end.fail();
  }
  return fs::exists(to);
}

void check_s3(const Location& s3) {
  if (!has_key(s3)) {
    throw StepError("its 'key' is empty");
  }
  rclone_path(s3);
}

void copy_to_s3(const fs::path& from, const Location& s3) {
  RclonePath to = rclone_path(s3);
  if (to.path.ends_with('/') && !fs::is_directory(from)) {
    to.path += from.filename();
  }
  require_tool(rclone_copy(from, to.path), to.environment);
}

}  // namespace jobq::step
