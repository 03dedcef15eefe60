#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "base/file.hpp"

namespace jobq::provisioners {

/// A file as the machines get it. Any thread may read it.
struct BundleFile {
  /// Kept open, so that a build or an upgrade meanwhile changes nothing.
  File source;
  /// The content, if there is no source.
  std::string text;
  std::int64_t size = 0;
  bool is_executable = false;
  /// SHA-256, once the bundle is sealed.
  std::string digest;

  /// Throws UserError if it is missing.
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
  /// Further names of a library or a folder: the target of each link.
  std::map<std::string, std::string> links;
  /// The part of glibc that starts the programs.
  std::string loader;
  /// The program to try once it has arrived, if it has any.
  std::string main_program;

  /// Puts them in bin/ and their libraries in lib/. Throws UserError.
  void add_programs(std::span<const fs::path> programs);

  /// Works out the digests and the name. A file in `folder` spares reading unchanged files again.
  void seal(const std::string& kind, const fs::path& folder);
};

/// In hexadecimal.
std::string sha256_of(std::string_view text);

}  // namespace jobq::provisioners
