#include <fcntl.h>

#include "base/sh_word.hpp"
#include "base/text.hpp"
#include "jobs/workflow/step/children.hpp"
#include "jobs/workflow/step/remote/servers.hpp"
#include "jobs/workflow/step/step.hpp"

namespace jobq::step {
namespace {

/// Git, with the credentials and settings of a location.
Command git_for(const Location& git, const fs::path& scratch) {
  Command command{.words = {"git"}, .environment = current_environment()};
  Environment& environment = command.environment;
  // The submitter may have been a hook of another repository, or an editor that asks in a window.
  for (const char* name : {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "SSH_ASKPASS"}) {
    environment.erase(name);
  }
  environment["GIT_TERMINAL_PROMPT"] = "0";
  environment["GIT_ASKPASS"] = "";
  environment["SSH_ASKPASS_REQUIRE"] = "never";

  const std::string repo = git.text("repo");
  if (repo.starts_with("http") && (git.part("usernameSecret") || git.part("passwordSecret"))) {
    environment["JQ_GIT_USERNAME"] = git.secret("usernameSecret");
    environment["JQ_GIT_PASSWORD"] = git.secret("passwordSecret");
    // Only for this server, and not for those of submodules. The empty helper drops the user's
    // own, which would store the password.
    const std::string key = "credential." + repo.substr(0, repo.find('/', repo.find("//") + 2));
    append(command.words,
           {"-c", key + ".helper=", "-c",
            key + R"(.helper=!printf 'username=%s\npassword=%s\n' "$JQ_GIT_USERNAME" )"
                  R"("$JQ_GIT_PASSWORD" #)"});
  }
  std::string ssh_options;
  if (const std::string key = git.secret("sshPrivateKeySecret"); !key.empty()) {
    File::open(scratch / "key", O_WRONLY | O_CREAT, 0600).write(key + "\n");
    ssh_options += " -o IdentitiesOnly=yes -i " + sh_word((scratch / "key").native());
  }
  if (git.flag("insecureIgnoreHostKey")) {
    ssh_options += " -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null";
  }
  if (!ssh_options.empty()) {
    environment.try_emplace("GIT_SSH_COMMAND", "ssh").first->second += ssh_options;
  }
  if (git.flag("insecureSkipTLS")) {
    environment["GIT_SSL_NO_VERIFY"] = "1";
  }
  return command;
}

}  // namespace

void clone_repository(const Location& git, const fs::path& to) {
  const Command base = git_for(git, to.parent_path());
  const auto with = [&](const Words& first, const Words& options, const Words& last) {
    Words words = base.words;
    for (const Words* part : {&first, &options, &last}) {
      append(words, *part);
    }
    return words;
  };
  const std::string revision = git.text("revision");
  if (revision.starts_with('-')) {
    throw StepError(quote(revision) + " is no revision");
  }
  const std::string commits = git.text("depth");
  const Words depth = commits.empty() || commits == "0" ? Words() : Words{"--depth=" + commits};

  // Without --no-local, a repository on this host would share its files with the step.
  Words clone{"clone", "--quiet", "--no-local",
              git.flag("singleBranch") ? "--single-branch" : "--no-single-branch"};
  if (const std::string branch = git.text("branch"); !branch.empty()) {
    clone.push_back("--branch=" + branch);
  }
  require_tool(with(clone, depth, {"--", git.text("repo"), to}), base.environment);

  const Words fetch{"-C", to, "fetch", "--quiet", "--update-head-ok"};
  for (const JsonValue& refs : git.list("fetch")) {
    require_tool(with(fetch, depth, {"--", "origin", refs.text}), base.environment);
  }
  const auto checkout = [&](const std::string& name) {
    return with({"-C", to, "checkout", "--quiet", "--force"}, {}, {name, "--"});
  };
  if (!revision.empty() && run_tool(checkout(revision), base.environment).exit_code != 0) {
    // It may lie deeper than the clone, or on no branch.
    require_tool(with(fetch, depth, {"--", "origin", revision}), base.environment);
    require_tool(checkout("FETCH_HEAD"), base.environment);
  }
  if (!git.flag("disableSubmodules") && fs::exists(to / ".gitmodules")) {
    require_tool(with({"-C", to, "submodule", "--quiet", "update"}, {"--init", "--recursive"}, {}),
                 base.environment);
  }
}

}  // namespace jobq::step
