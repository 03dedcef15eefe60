#include "provisioners/bootstrap/elf.hpp"

#include <elf.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstddef>
#include <cstring>

#include "base/errors.hpp"
#include "base/text.hpp"

namespace jobq {
namespace {

constexpr std::string_view bundled_libraries = "$ORIGIN/../lib";

class Reader {
 public:
  Reader(const File& file, const fs::path& path) : file_(file), path_(path) {}

  template <typename Record>
  [[nodiscard]] std::vector<Record> records(std::uint64_t offset, std::size_t count) const {
    const std::string bytes =
        file_.read_at(static_cast<std::int64_t>(offset), count * sizeof(Record));
    if (bytes.size() != count * sizeof(Record)) {
      throw UserError(quote(path_.string()) + " is damaged; build or install jobq again");
    }
    std::vector<Record> all(count);
    std::memcpy(all.data(), bytes.data(), bytes.size());
    return all;
  }

  [[nodiscard]] const fs::path& path() const { return path_; }

  [[nodiscard]] std::string text(std::uint64_t offset) const {
    const std::string bytes = file_.read_at(static_cast<std::int64_t>(offset), PATH_MAX);
    return bytes.substr(0, bytes.find('\0'));
  }

 private:
  const File& file_;
  const fs::path& path_;
};

std::uint64_t offset_of(std::uint64_t address, const std::vector<Elf64_Phdr>& segments) {
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz) {
      return address - segment.p_vaddr + segment.p_offset;
    }
  }
  return address;
}

/// A shorter string fits where the old one began, so nothing in the file has to move.
Patch new_text(std::uint64_t offset, std::string_view text) {
  return {static_cast<std::int64_t>(offset), std::string(text) + '\0'};
}

Patch new_tag(std::uint64_t offset, Elf64_Sxword tag) {
  return {static_cast<std::int64_t>(offset), {reinterpret_cast<const char*>(&tag), sizeof tag}};
}

/// conda-forge's Boost.Process asks for 40 MB of libraries that it never calls.
bool is_needless(const fs::path& library, const fs::path& asker) {
  constexpr auto unused = std::to_array<std::string_view>(
      {"libboost_context.", "libboost_date_time.", "libboost_regex.", "libicu"});
  return asker.filename().native().starts_with("libboost_process.") &&
         std::ranges::any_of(unused, [&](auto name) { return library.native().starts_with(name); });
}

void read_dynamic_section(const Reader& reader, const Elf64_Phdr& section,
                          const std::vector<Elf64_Phdr>& segments, Linkage& linkage) {
  const auto entries =
      reader.records<Elf64_Dyn>(section.p_offset, section.p_filesz / sizeof(Elf64_Dyn));
  const auto table = std::ranges::find(entries, DT_STRTAB, &Elf64_Dyn::d_tag);
  if (table == entries.end()) {
    return;
  }
  const std::uint64_t strings = offset_of(table->d_un.d_ptr, segments);
  for (std::size_t index = 0; index < entries.size() && entries[index].d_tag != DT_NULL; ++index) {
    const Elf64_Sxword tag = entries[index].d_tag;
    const std::uint64_t offset = strings + entries[index].d_un.d_val;
    const std::uint64_t entry = section.p_offset + index * sizeof(Elf64_Dyn);
    if (tag == DT_NEEDED && is_needless(reader.text(offset), reader.path())) {
      linkage.relocation.push_back(new_tag(entry, DT_CHECKSUM));  // The loader ignores it.
    } else if (tag == DT_NEEDED) {
      const fs::path name = linkage.needed.emplace_back(reader.text(offset));
      if (name.has_parent_path()) {
        linkage.relocation.push_back(new_text(offset, name.filename().native()));
      }
    } else if (tag == DT_RPATH || tag == DT_RUNPATH) {
      // One that is too short to hold ours is a library's own folder, $ORIGIN.
      if (reader.text(offset).size() >= bundled_libraries.size()) {
        linkage.relocation.push_back(new_text(offset, bundled_libraries));
      }
      // Unlike RUNPATH, RPATH outranks the LD_LIBRARY_PATH that a `module load` sets.
      linkage.relocation.push_back(new_tag(entry, DT_RPATH));
    }
  }
}

}  // namespace

Linkage read_linkage(const File& file, const fs::path& path) {
  if (file.read_at(0, EI_CLASS + 1) != std::string(ELFMAG) + char{ELFCLASS64}) {
    return {};
  }
  const Reader reader(file, path);
  const Elf64_Ehdr header = reader.records<Elf64_Ehdr>(0, 1).front();
  const auto segments = reader.records<Elf64_Phdr>(header.e_phoff, header.e_phnum);
  Linkage linkage;
  for (const Elf64_Phdr& segment : segments) {
    linkage.loaded_size = std::max(linkage.loaded_size,
                                   static_cast<std::int64_t>(segment.p_offset + segment.p_filesz));
    if (segment.p_type == PT_INTERP) {
      linkage.loader = reader.text(segment.p_offset);
    } else if (segment.p_type == PT_DYNAMIC) {
      read_dynamic_section(reader, segment, segments, linkage);
    }
  }
  return linkage;
}

std::vector<Patch> without_sections() {
  return {{offsetof(Elf64_Ehdr, e_shoff), std::string(sizeof(Elf64_Off), '\0')},
          {offsetof(Elf64_Ehdr, e_shnum), std::string(sizeof(Elf64_Half), '\0')},
          {offsetof(Elf64_Ehdr, e_shstrndx), std::string(sizeof(Elf64_Half), '\0')}};
}

}  // namespace jobq
