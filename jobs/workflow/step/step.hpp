// One `script` or `container` step, with every {{placeholder}} replaced, and how to run it inside
// the current task. docs/reference/steps.md says what the step's program sees.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace jobq::step {

/// The step could not be set up, or an output is missing: Argo's phase `Error`, not `Failed`.
class StepError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Volume {
  enum class Kind {
    /// Of `volumeClaimTemplates`: shared by the steps of Step::workflow.
    claim,
    /// The worker's `--volume` named `source`, which the task must have asked for.
    lasting,
    /// Shared by the step and its sidecars.
    empty_dir,
    /// The folder `source` of the worker's host.
    host_path,
    /// The same, made if it is missing.
    host_folder,
  };
  Kind kind = Kind::empty_dir;
  std::string source;
};

struct VolumeMount {
  /// A key of Step::volumes.
  std::string name;
  std::string path;
  std::string sub_path;
  bool read_only = false;
};

/// `$(VAR)` in the command, the arguments and the values is expanded when it starts.
struct Container {
  std::string image;
  std::vector<std::string> command;
  std::vector<std::string> args;
  /// Of a `script`. Its file is added as the last argument.
  std::optional<std::string> source;
  std::vector<std::pair<std::string, std::string>> env;
  std::string working_dir;
  std::vector<VolumeMount> mounts;
};

struct Port {
  /// Empty: named after its sidecar.
  std::string name;
  int number = 0;
};

/// It has the step's mounts as well as its own.
struct Sidecar {
  std::string name;
  Container container;
  std::vector<Port> ports;
};

/// A file or folder in the output of the current task, or of one of its inputs. Only those reach a
/// worker that does not share the storage.
struct Artifact {
  std::int64_t task = 0;
  /// Relative to that output.
  std::string path;
};

struct InputArtifact {
  std::string name;
  std::string path;
  /// With none of these three, it is optional and was not given.
  std::optional<Artifact> from;
  std::optional<std::string> raw;
  /// A JSON object with Argo's `git`, `http` or `s3`, and perhaps `archive`.
  std::string remote;
  /// `none`, `tar` or `zip`, if the input itself says.
  std::string archive;
  std::optional<int> mode;
  bool optional = false;
};

struct OutputArtifact {
  std::string name;
  std::string path;
  bool optional = false;
  /// As an input's, if it is also to be sent to `s3`.
  std::string remote;
};

struct OutputParameter {
  std::string name;
  std::string path;
  std::optional<std::string> fallback;
};

/// For each claim, the storages in which steps have written to it. A claim does not travel, so this
/// is how a step on another host learns that it would see the wrong files.
using ClaimHomes = std::map<std::string, std::set<std::string>>;

struct Step {
  /// The id of the workflow's own task, and the step's name in it.
  std::int64_t workflow = 0;
  std::string name;
  Container main;
  std::vector<Sidecar> sidecars;
  std::map<std::string, Volume> volumes;
  /// From all that ran before this step.
  ClaimHomes claim_homes;
  std::vector<InputArtifact> inputs;
  std::vector<OutputArtifact> artifacts;
  std::vector<OutputParameter> parameters;
  /// Its file of metrics is to be the artifact `sys-metrics` too, as on Onepanel.
  bool keeps_metrics = false;
};

/// All its text is UTF-8.
struct Outcome {
  /// 128 + N after signal N.
  int exit_code = 0;
  /// SIGTERM came before the program ended. No outputs were taken.
  bool stopped = false;
  /// The end of stdout, without its last newline.
  std::string result;
  std::map<std::string, std::string> parameters;
  std::map<std::string, Artifact> artifacts;
  /// From /mnt/tmp/sys-metrics.json. They have been reported as metrics.
  std::map<std::string, double> metrics;
  /// Step::claim_homes, and this step's.
  ClaimHomes claim_homes;
  /// Why the worker's `--copy-command` failed, if it did. The user has been told.
  std::string copy_error;
};

/// Runs the step with the task's stdout and stderr, and takes its outputs: after a failure, those
/// that exist. Reports ports, metrics and notes, but no result. Call it once in a process that has
/// one thread, since it takes over SIGTERM and SIGCHLD. Throws std::runtime_error.
Outcome run(const Step& step);

/// Makes a stored file or folder an artifact of the current task, in place of any of that name, and
/// without a copy where a link will do. Throws StepError.
Artifact keep(const std::filesystem::path& source, const std::string& name);

/// Removes what this worker's storage holds of a workflow's claims.
void remove_claims(std::int64_t workflow);

}  // namespace jobq::step
