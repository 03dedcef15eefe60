#include "jobs/workflow/step/remote/archives.hpp"

#include <fcntl.h>
#include <zip.h>
#include <zlib.h>

#include <array>
#include <memory>
#include <vector>

#include "jobs/workflow/step/names.hpp"
#include "jobs/workflow/step/remote/location.hpp"

namespace jobq::step {
namespace {

bool is_gzipped_tar(const fs::path& path) {
  constexpr std::size_t magic_at = 257;
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rbe"), gzclose);
  std::array<char, 512> header{};
  return file && gzread(file.get(), header.data(), header.size()) == std::ssize(header) &&
         gzdirect(file.get()) == 0 && std::string_view(&header[magic_at], 5) == "ustar";
}

void unzip_file(zip_t* archive, zip_uint64_t index, const fs::path& to) {
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> entry(zip_fopen_index(archive, index, 0),
                                                                zip_fclose);
  if (!entry) {
    throw StepError(std::string("its zip file cannot be read: ") + zip_strerror(archive));
  }
  zip_uint8_t system = 0;
  zip_uint32_t attributes = 0;
  zip_file_get_external_attributes(archive, index, 0, &system, &attributes);
  const bool is_program = system == ZIP_OPSYS_UNIX && (attributes >> 16U & 0100U) != 0;
  const File file = File::open(to, O_WRONLY | O_CREAT | O_TRUNC, is_program ? 0777 : 0666);
  // NOLINTBEGIN(clang-analyzer-nullability.*): it does not follow the check of a unique_ptr.
  std::array<char, 65536> buffer{};
  while (const zip_int64_t count = zip_fread(entry.get(), buffer.data(), buffer.size())) {
    if (count < 0) {
      throw StepError(std::string("its zip file is damaged: ") + zip_file_strerror(entry.get()));
    }
    file.write({buffer.data(), static_cast<std::size_t>(count)});
  }
}

/// It makes no links, so nothing can lead out of `folder`.
void unzip(const fs::path& path, const fs::path& folder) {
  const std::unique_ptr<zip_t, void (*)(zip_t*)> archive(
      zip_open(path.c_str(), ZIP_RDONLY, nullptr), zip_discard);
  if (!archive) {
    throw StepError("it is not a zip file; check its 'archive'");
  }
  const auto count = static_cast<zip_uint64_t>(zip_get_num_entries(archive.get(), 0));
  // NOLINTEND(clang-analyzer-nullability.*)
  for (zip_uint64_t index = 0; index < count; ++index) {
    const char* const written = zip_get_name(archive.get(), index, 0);
    const fs::path name = written == nullptr ? "" : written;
    require_below(name, "a name in its zip file");
    fs::create_directories((folder / name).parent_path());
    if (name.has_filename()) {
      unzip_file(archive.get(), index, folder / name);
    }
  }
}

}  // namespace

fs::path unpack(const fs::path& fetched, const std::string& kind) {
  if (kind == "none" || fs::is_directory(fetched) || (kind.empty() && !is_gzipped_tar(fetched))) {
    return fetched;
  }
  fs::path folder = fetched.parent_path() / "unpacked";
  fs::create_directory(folder);
  if (kind == "zip") {
    unzip(fetched, folder);
  } else {
    require_tool({"tar", "--no-same-owner", "-xf", fetched, "-C", folder}, current_environment());
  }
  const std::vector<fs::path> entries(fs::directory_iterator(folder), {});
  return entries.size() == 1 ? entries.front() : folder;
}

void pack(const fs::path& source, const fs::path& archive) {
  require_tool({"tar", "-czf", archive, "-C", source.parent_path(), "--", source.filename()},
               current_environment());
}

}  // namespace jobq::step
