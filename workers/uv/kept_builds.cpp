#include "workers/uv/kept_builds.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include <boost/algorithm/string/replace.hpp>
#include <boost/hash2/sha2.hpp>

#include "base/environment.hpp"
#include "workers/uv/layers.hpp"

namespace jobq::workers {
namespace {

/// A larger file is no source code, and a link does not depend on its content.
constexpr std::uintmax_t largest_source = 256 << 10;
constexpr const char* mark_of_copy = "\x01";

/// All below `top` but environments, and what Python and setuptools write beside the sources.
std::vector<fs::path> sources_under(const fs::path& top) {
  std::vector<fs::path> paths;
  for (fs::recursive_directory_iterator entry(top), end; entry != end; ++entry) {
    const fs::path& path = entry->path();
    if (path.filename() == "__pycache__" || path.extension() == ".egg-info" ||
        (entry->is_directory() && fs::exists(path / "pyvenv.cfg"))) {
      entry.disable_recursion_pending();
    } else {
      paths.push_back(path.lexically_relative(top));
    }
  }
  std::ranges::sort(paths);
  return paths;
}

/// As `QUEUE/work/7`. Unlike the whole path, it reads the same in a URL, a script and Python.
std::string last_folders_of(const fs::path& copy) {
  return copy.lexically_relative(copy.parent_path().parent_path().parent_path());
}

}  // namespace

KeptBuild::KeptBuild(const fs::path& folder, fs::path copy, std::string options)
    : copy_(std::move(copy)), options_(std::move(options)), file_(folder / digest()) {}

std::string KeptBuild::digest() const {
  boost::hash2::sha2_256 hash;
  const auto add = [&](const std::string& text) { hash.update(text.c_str(), text.size() + 1); };
  add(options_);
  add(copy_.parent_path());
  for (const fs::path& name : sources_under(copy_)) {
    add(name);
    if (const fs::path path = copy_ / name; fs::is_regular_file(path)) {
      const std::uintmax_t size = fs::file_size(path);
      add(size > largest_source ? std::to_string(size) : read_file(path).value_or(""));
    }
  }
  return to_string(hash.result());
}

bool KeptBuild::restore(const fs::path& own) const {
  const std::optional<std::string> packed = read_file(file_);
  for (const auto& [name, text] : unpack_environment(packed.value_or(""))) {
    fs::create_directories((own / name).parent_path());
    write_file(own / name, boost::replace_all_copy(text, mark_of_copy, last_folders_of(copy_)));
    if (name.starts_with("bin/")) {
      fs::permissions(own / name, fs::perms::owner_exec, fs::perm_options::add);
    }
  }
  return packed.has_value();
}

void KeptBuild::keep(const fs::path& own) const {
  const fs::path site = site_packages_of(own);
  Environment files;
  for (const fs::path& name : sources_under(own)) {
    const fs::path path = own / name;
    const std::string base = name.filename();
    if (path.parent_path() == site && path.extension() != ".pth" &&
        path.extension() != ".dist-info" && base != "_virtualenv.py" &&
        base.find("_editable_") == std::string::npos) {
      return;
    }
    if (fs::is_regular_file(fs::symlink_status(path))) {
      const std::string text = read_file(path).value_or("");
      if (text.find_first_of(std::string{'\0', *mark_of_copy}) != std::string::npos) {
        return;
      }
      files[name] = boost::replace_all_copy(text, last_folders_of(copy_), mark_of_copy);
    }
  }
  if (digest() == file_.filename()) {
    fs::create_directories(file_.parent_path());
    replace_file(file_, pack_environment(files));
  }
}

}  // namespace jobq::workers
