#pragma once

#include "jobs/workflow/step/sandbox.hpp"

namespace jobq::step {

/// Finds or makes the folders of a step's volumes. Its functions throw StepError.
class Volumes {
 public:
  /// `step` must outlive it. `scratch` goes when the step ends.
  Volumes(const Step& step, fs::path scratch);

  /// Of two mounts at one path, the later counts.
  void mount(const std::vector<VolumeMount>& mounts, Sandbox& sandbox);

  [[nodiscard]] const ClaimHomes& claim_homes() const { return claim_homes_; }

 private:
  [[nodiscard]] fs::path source_of(const VolumeMount& mount);
  [[nodiscard]] fs::path claim(const VolumeMount& mount);

  const Step& step_;
  fs::path scratch_;
  ClaimHomes claim_homes_;
  /// A worker without the storage removes no claim that is locked.
  File lock_;
};

}  // namespace jobq::step
