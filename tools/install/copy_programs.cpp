// copy_programs FOLDER PROGRAM...
//
// Writes what a pool would send to a machine: the programs in FOLDER/bin, and their libraries in
// FOLDER/lib. Prints where it took each library from.

#include <fcntl.h>

#include "base/command_line/program.hpp"
#include "base/errors.hpp"
#include "base/terminal/console.hpp"
#include "provisioners/bootstrap/bundle.hpp"
#include "provisioners/bootstrap/libraries.hpp"

namespace jobq {
namespace {

void write_out(const BundleFile& file, const fs::path& path) {
  constexpr std::int64_t step = 1 << 20;
  fs::create_directories(path.parent_path());
  const File copy = File::open(path, O_WRONLY | O_CREAT | O_EXCL, file.is_executable ? 0777 : 0666);
  for (std::int64_t offset = 0; offset < file.size; offset += step) {
    copy.write(file.read_at(offset, step));
  }
}

int copy_programs(std::span<const std::string> words) {
  if (words.size() < 2) {
    throw UsageError("name a folder, and the programs to copy into it");
  }
  const fs::path folder = words.front();
  const std::vector<fs::path> programs(words.begin() + 1, words.end());

  Bundle bundle;
  bundle.add_programs(programs);
  for (const auto& [path, file] : bundle.files) {
    write_out(file, folder / path);
  }
  for (const auto& [path, target] : bundle.links) {
    fs::create_symlink(target, folder / path);
  }
  for (const auto& [name, source] : libraries_of(programs)) {
    print(source.string() + '\n');
  }
  return 0;
}

}  // namespace
}  // namespace jobq

int main(int argc, char** argv) {
  return jobq::run_program(argc, argv, jobq::copy_programs);
}
