#pragma once

#include <memory>

#include "jobs/workflow/step/children.hpp"
#include "jobs/workflow/step/layout.hpp"
#include "jobs/workflow/step/step.hpp"

namespace jobq::step {

/// Replaces `$(NAME)` by a known variable, and `$$` by `$`, as Kubernetes does.
std::string expand(std::string_view text, const Environment& variables);

/// The place in which a step's program, or a sidecar, runs. Its functions throw StepError.
class Sandbox {
 public:
  /// By the worker's container command if it has one, else by bubblewrap. `folder` is for its use.
  static std::unique_ptr<Sandbox> make(const Container& container, const fs::path& folder);

  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;
  virtual ~Sandbox() = default;

  [[nodiscard]] Layout& layout() { return layout_; }

  /// Where a path that the file names is in the layout.
  [[nodiscard]] fs::path place(const std::string& written) const;

  // Volumes are mounted first. Then come these, in this order.

  /// Sees to it that the program can write `path`, and that this leaves nothing on the host.
  virtual void expect_output(const fs::path& path) = 0;
  /// Where on the host to put what the program is to find at `path`.
  [[nodiscard]] fs::path room_for_input(const fs::path& path);
  [[nodiscard]] virtual Command command() = 0;

  /// Call it now and then while the program runs, and once afterwards.
  void relay_events();

  /// Throws if `exit_code` means that the program never started.
  virtual void check_start(int exit_code, Children& children) = 0;
  /// Brings what the program left at `path` into the layout.
  virtual void fetch_output(const fs::path& path, Children& children) = 0;

 protected:
  /// Holds the script, and whatever else jobq gives the program.
  static constexpr std::string_view own_folder = "/.jobq";

  Sandbox(const Container& container, fs::path folder, const fs::path& root,
          const fs::path& usual_working_dir);

  [[nodiscard]] const fs::path& folder() const { return folder_; }
  /// With its words and values expanded, and its script among the arguments.
  [[nodiscard]] const Container& container() const { return container_; }
  [[nodiscard]] const fs::path& working_dir() const { return working_dir_; }
  /// The paths that room_for_input() has been called with.
  [[nodiscard]] const std::set<fs::path>& inputs() const { return inputs_; }

  /// Where the program finds a path of the host that it cannot have under its own name.
  static fs::path alias_of(const fs::path& path);
  /// Returns a JQ_EVENTS whose lines reach the real one with aliases turned back into paths.
  [[nodiscard]] fs::path start_relay();

  /// Makes a folder that any user of an image can write to.
  void make_open_folder(const fs::path& path);

 private:
  fs::path folder_;
  Container container_;
  fs::path working_dir_;
  Layout layout_;
  std::set<fs::path> inputs_;
  File relayed_events_;
  std::string partial_event_;
};

std::unique_ptr<Sandbox> make_bubblewrap(const Container& container, const fs::path& folder);
std::unique_ptr<Sandbox> make_engine(const Container& container, const fs::path& folder,
                                     const std::string& container_command);

}  // namespace jobq::step
