#include "provisioners/bootstrap/install.hpp"

#include <sys/utsname.h>

#include <algorithm>
#include <format>

#include "base/command_line/arguments.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "provisioners/bootstrap/machine_folder.hpp"

namespace jobq::provisioners {
namespace {

/// The machine answers each, so a link of 10 kB/s still shows progress in time.
constexpr std::int64_t piece_size = 512 * 1024;

std::string own_architecture() {
  utsname system{};
  ::uname(&system);
  return system.machine;
}

/// For each file, how much of it is there already, in whole pieces.
std::vector<std::int64_t> find_starts(const Bundle& bundle, const std::string& opening,
                                      ShellSession& session) {
  std::string script = std::format("check_system {} {}\n{}", sh_word(own_architecture()),
                                   sh_word(bundle.loader), opening);
  for (const auto& [path, file] : bundle.files) {
    script += "size_so_far " + sh_word(path) + "\n";
  }
  const std::vector<std::string> sizes = session.run(script);
  if (sizes.size() != bundle.files.size()) {
    throw MachineError("its shell gave an answer that makes no sense: " + quote(join(sizes, " ")));
  }
  std::vector<std::int64_t> starts;
  for (const auto& [path, file] : bundle.files) {
    const std::int64_t size = read_integer(trim(sizes[starts.size()])).value_or(0);
    starts.push_back(std::clamp<std::int64_t>(size, 0, file.size) / piece_size * piece_size);
  }
  return starts;
}

}  // namespace

Bundles register_use(Bundles bundles, ShellSession& session) {
  std::string script = "move_in";
  for (const auto& bundle : bundles) {
    script += "\nuse_bundle " + bundle->name;
    for (const auto& [path, file] : bundle->files) {
      script += " " + sh_word(path);
    }
  }
  const std::vector<std::string> missing = session.run(script);
  std::erase_if(bundles,
                [&](const auto& bundle) { return std::ranges::count(missing, bundle->name) == 0; });
  return bundles;
}

void install(const Bundle& bundle, ShellSession& session) {
  std::int64_t total = 0;
  for (const auto& [path, file] : bundle.files) {
    total += file.size;
  }
  const std::string opening =
      std::format("open_bundle {} {} {}\n", bundle.name, format_size(total), piece_size);
  const std::vector<std::int64_t> starts = find_starts(bundle, opening, session);

  std::string script = opening;
  for (auto start = starts.begin(); const auto& [path, file] : bundle.files) {
    script += std::format("receive {} {} {} {} {}\n", sh_word(path), *start++, file.size,
                          file.digest, file.is_executable ? "755" : "644");
  }
  for (const auto& [path, target] : bundle.links) {
    script += std::format("mkdir -p lib && ln -sfn {} {}\n", sh_word(target), sh_word(path));
  }
  session.begin(script + "install_bundle " + sh_word(bundle.main_program));
  for (auto start = starts.begin(); const auto& [path, file] : bundle.files) {
    for (std::int64_t offset = *start++; offset < file.size; offset += piece_size) {
      session.send(file.read_at(offset, piece_size));
    }
  }
  session.finish();
}

}  // namespace jobq::provisioners
