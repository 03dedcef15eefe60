#include "workers/uv/real_uv.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <system_error>
#include <thread>
#include <utility>

#include "base/argv.hpp"
#include "base/errors.hpp"
#include "base/installation.hpp"
#include "base/memory_file.hpp"
#include "base/subprocess.hpp"
#include "base/text.hpp"

namespace jobq::workers {
namespace {

using namespace std::chrono_literals;

/// Holds the id of the process that has become the real uv.
constexpr const char* became_variable = "JQ_UV_PROCESS";

bool is_real_uv(const fs::path& path) {
  std::error_code absent;
  return ::access(path.c_str(), X_OK) == 0 && fs::is_regular_file(path, absent) &&
         fs::canonical(path, absent).filename() != "jq-uv";
}

/// A pool starts the worker first, since most tasks need no uv.
void await_arrival(const fs::path& program) {
  std::fputs("jobq: waiting for the pool to send uv to this host\n", stderr);
  for (auto waited = 0ms; !is_real_uv(program); waited += 100ms) {
    if (waited > 30min) {
      throw UserError("uv has not arrived in 30 minutes; see 'jq pool list'");
    }
    std::this_thread::sleep_for(100ms);
  }
}

fs::path find_real_uv(const Environment& environment) {
  std::vector<fs::path> candidates;
  if (!is_called_back(environment)) {
    for (const std::string& folder : nonempty_parts(value_of(environment, "PATH"), ':')) {
      candidates.push_back(fs::path(folder) / "uv");
    }
  }
  fs::path sent = value_of(environment, "JQ_UV");
  candidates.insert(candidates.end(), {sent, share_folder() / "uv"});
  for (const fs::path& candidate : candidates) {
    if (is_real_uv(candidate)) {
      return candidate;
    }
  }
  if (sent.empty()) {
    throw UserError("this host has no uv; install it, and put it on the task's PATH");
  }
  await_arrival(sent);
  return sent;
}

}  // namespace

bool is_called_back(const Environment& environment) {
  return value_of(environment, became_variable) == std::to_string(::getpid());
}

RealUv::RealUv(Environment environment)
    : variables(std::move(environment)), program_(find_real_uv(variables)) {}

Words RealUv::command(const Words& words) const {
  Words all{program_};
  all.insert(all.end(), words.begin(), words.end());
  return all;
}

int RealUv::status_of(const Words& words, int output, int errors) const {
  // Without the upload, a wrapper that leads back to jq-uv leads on to the real one.
  Environment environment = variables;
  environment.erase("JQ_UPLOAD");
  const File nothing = File::open("/dev/null", O_RDONLY);
  return Subprocess(command(words), {.descriptors = {nothing.descriptor(), output, errors},
                                     .environment = std::move(environment),
                                     .orphan_signal = SIGKILL})
      .wait()
      .status;
}

std::optional<std::string> RealUv::ask(const Words& words) const {
  const File output = memory_file();
  const File nowhere = File::open("/dev/null", O_WRONLY);
  if (status_of(words, output.descriptor(), nowhere.descriptor()) != 0) {
    return std::nullopt;
  }
  return std::string(trim(output.read_at(0, static_cast<std::size_t>(output.size()))));
}

void RealUv::run(const Words& words) const {
  if (const int status = status_of(words, STDERR_FILENO, STDERR_FILENO); status != 0) {
    ::_exit(status);
  }
}

void RealUv::become(const Words& words, const std::vector<const File*>& held) const {
  for (const File* file : held) {
    ::fcntl(file->descriptor(), F_SETFD, 0);
  }
  Environment environment = variables;
  environment[became_variable] = std::to_string(::getpid());
  Words entries = nonempty_parts(pack_environment(environment), '\0');
  Words all = command(words);
  ::execve(program_.c_str(), argv_of(all).data(), argv_of(entries).data());
  throw_errno("run", program_);
}

}  // namespace jobq::workers
