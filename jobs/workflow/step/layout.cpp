#include "jobs/workflow/step/layout.hpp"

#include <system_error>

#include "base/paths.hpp"
#include "base/text.hpp"
#include "jobs/workflow/step/step.hpp"

namespace jobq::step {
namespace {

/// Each becomes three of bubblewrap's 9,000 arguments.
constexpr std::size_t most_mounts = 2500;

fs::file_status status_of(const fs::path& path) {
  std::error_code unreachable;
  return fs::symlink_status(path, unreachable);
}

fs::path real_path(const fs::path& path) {
  std::error_code missing;
  return fs::canonical(path, missing);
}

}  // namespace

Layout::Layout(const fs::path& root) {
  fs::create_directories(root);
  root_ = fs::canonical(root);
  mounts_["/"] = {.source = root_};
}

const std::pair<const fs::path, Layout::Mount>& Layout::mount_of(const fs::path& path) const {
  const auto found = mounts_.find(path);
  return found == mounts_.end() ? mount_of(path.parent_path()) : *found;
}

fs::path Layout::source_of(const fs::path& path) const {
  const auto& [target, mount] = mount_of(path);
  return target == path ? mount.source : mount.source / path.lexically_relative(target);
}

fs::path Layout::resolve(const fs::path& path) const {
  int links_left = 40;
  return resolve(path, links_left);
}

fs::path Layout::resolve(const fs::path& path, int& links_left) const {
  fs::path done = "/";
  for (const fs::path& part : path.relative_path()) {
    if (part == "..") {
      done = done.parent_path();
    } else if (!part.empty() && part != ".") {
      std::error_code no_link;
      const fs::path target = fs::read_symlink(source_of(done / part), no_link);
      if (!no_link && --links_left < 0) {
        throw StepError("the links at " + quote((done / part).native()) + " lead in a circle");
      }
      done = no_link ? done / part : resolve(done / target, links_left);
    }
  }
  return done;
}

fs::path Layout::place(const fs::path& path) const {
  const fs::path normal = (path / "").lexically_normal().parent_path();
  return normal.has_filename() ? resolve(normal.parent_path()) / normal.filename() : normal;
}

bool Layout::shares(const fs::path& path) const {
  return source_of(resolve(path)) == real_path(path);
}

bool Layout::shows(const fs::path& path) const {
  return shares(path) || opened_.contains(resolve(path));
}

void Layout::show(const fs::path& path) {
  const fs::file_status status = status_of(path);
  if (mounts_.contains(path) || !fs::exists(status)) {
    return;
  }
  if (!fs::is_symlink(status)) {
    mounts_[path] = {.source = path, .kind = Kind::host};
  } else if (!fs::is_symlink(status_of(source_of(path)))) {
    fs::copy_symlink(path, source_of(path));
  }
}

void Layout::open(const fs::path& folder) {
  const fs::path own = folder.has_relative_path() ? root_ / folder.relative_path() : root_;
  fs::create_directories(own);
  mounts_[folder] = {.source = own};
  opened_.insert(folder);
  std::error_code unreadable;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, unreadable)) {
    show(entry.path());
    if (mounts_.size() > most_mounts) {
      throw StepError("the host's " + quote(folder.native()) +
                      " has too many entries for a step to get a " +
                      "path of its own there; name a path in another folder, such as /tmp");
    }
  }
}

void Layout::drop_hosts_mounts(const fs::path& path) {
  std::erase_if(mounts_, [&](const auto& entry) {
    return path_contains(path, entry.first) && entry.first != "/" &&
           (entry.second.kind == Kind::host || opened_.erase(entry.first) > 0);
  });
}

void Layout::clear(const fs::path& path) {
  drop_hosts_mounts(path);
  if (mount_of(path).second.kind == Kind::host) {
    fs::path folder = path.parent_path();
    while (!fs::is_directory(status_of(folder))) {
      folder = folder.parent_path();
    }
    if (!opened_.contains(folder)) {
      open(folder);
    }
    drop_hosts_mounts(path);
  }
  const auto& [target, mount] = mount_of(path);
  if (mount.kind == Kind::host) {
    throw StepError("nothing can be at " + quote(path.native()) + ", since " +
                    quote(target.native()) + " is a file");
  }
  if (mount.kind == Kind::own && fs::is_symlink(status_of(source_of(path)))) {
    fs::remove(source_of(path));
  }
}

void Layout::mount(const fs::path& path, Mount mount) {
  // Anywhere else bubblewrap would make the mount point on the host.
  const bool has_mount_point = mount_of(path).second.kind == Kind::host &&
                               fs::is_directory(status_of(path)) && fs::is_directory(mount.source);
  if (has_mount_point) {
    drop_hosts_mounts(path);
  } else {
    clear(path);
  }
  mount.source = fs::canonical(mount.source);
  mounts_[path] = std::move(mount);
}

}  // namespace jobq::step
