#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.hpp"
#include "provisioners/bootstrap/elf.hpp"

namespace jobq {

/// A file as the machines get it. Any thread may read it.
struct BundleFile {
  /// Kept open, so that a build or an upgrade meanwhile changes nothing. Closed if it is all patch.
  File source;
  std::vector<Patch> patches;
  std::int64_t size = 0;
  bool is_executable = false;
  /// SHA-256, once the bundle is sealed.
  std::string digest;

  static BundleFile copy_of(const fs::path& path);
  static BundleFile script(const std::string& text);

  [[nodiscard]] std::string read_at(std::int64_t offset, std::int64_t limit) const;
};

/// Programs with all that they need besides glibc, laid out as an installation.
struct Bundle {
  /// "KIND-DIGEST", once it is sealed.
  std::string name;
  /// By relative path.
  std::map<std::string, BundleFile> files;
  /// Further names of a library: the target of each link.
  std::map<std::string, std::string> links;
  /// The part of glibc that starts the programs.
  std::string loader;
  /// The program to try once it has arrived, if it has any.
  std::string main_program;

  /// Puts them in bin/ and their libraries in lib/. Throws UserError.
  void add_programs(const std::vector<fs::path>& programs);

  /// A library that a program opens when it has loaded all that the library needs.
  void add_module(const fs::path& place, const fs::path& source);

  /// Leaves the libraries only what is loaded: libstdc++ is nine tenths debugging information.
  void strip_libraries();

  /// Works out the digests and the name. `memo` is a file that spares reading unchanged files
  /// again.
  void seal(std::string_view kind, const fs::path& memo);
};

/// In hexadecimal.
std::string sha256_of(std::string_view text);

}  // namespace jobq
