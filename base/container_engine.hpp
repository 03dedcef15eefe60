#pragma once

#include <string>
#include <vector>

#include "base/environment.hpp"
#include "base/file.hpp"

namespace jobq {

/// A worker's `--container-command`, and the words that its engine takes. Tasks with `--image` and
/// the steps of workflows both use it.
class ContainerEngine {
 public:
  using Words = std::vector<std::string>;

  /// Looks for the program on the PATH of `environment`. Throws UserError.
  ContainerEngine(const std::string& command, const Environment& environment);

  /// docker, podman, apptainer or singularity.
  [[nodiscard]] const std::string& name() const { return name_; }
  /// Docker or Podman, whose containers may outlive the command that asked for them.
  [[nodiscard]] bool is_like_docker() const { return name_ == "docker" || name_ == "podman"; }

  /// `sudo docker --shm-size 8g` has the program `sudo docker`, and options for its `run`.
  [[nodiscard]] const Words& program() const { return program_; }
  [[nodiscard]] const Words& options() const { return options_; }
  /// The program with these words, as a line of shell.
  [[nodiscard]] std::string line(const Words& words) const;

  [[nodiscard]] std::string image(const std::string& written) const;
  [[nodiscard]] Words gpu_options(const Words& devices) const;
  [[nodiscard]] static Words mount_options(const fs::path& source, const fs::path& target,
                                           bool read_only);

 private:
  std::string name_;
  Words program_;
  Words options_;
};

}  // namespace jobq
