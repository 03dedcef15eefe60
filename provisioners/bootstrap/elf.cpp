#include "provisioners/bootstrap/elf.hpp"

#include <fcntl.h>
#include <gelf.h>

#include <memory>

#include "base/errors.hpp"
#include "base/text.hpp"

namespace jobq::provisioners {

Linkage read_linkage(const fs::path& path) {
  [[maybe_unused]] static const unsigned version = ::elf_version(EV_CURRENT);
  const File file = File::open(path, O_RDONLY);
  const std::unique_ptr<Elf, int (*)(Elf*)> elf(::elf_begin(file.descriptor(), ELF_C_READ, nullptr),
                                                ::elf_end);
  if (::elf_kind(elf.get()) != ELF_K_ELF) {
    return {};
  }
  const auto whole = [&](auto* part) {
    return part != nullptr
               ? part
               : throw UserError(quote(path.string()) + " is damaged; build or install jobq again");
  };
  Linkage linkage;
  GElf_Phdr segment{};
  for (int index = 0; ::gelf_getphdr(elf.get(), index, &segment) != nullptr; ++index) {
    if (segment.p_type == PT_INTERP) {
      linkage.loader =
          file.read_at(static_cast<std::int64_t>(segment.p_offset), segment.p_filesz - 1);
    }
  }
  // The table of sections comes last, so a file that is cut short has none.
  for (Elf_Scn* section = whole(::elf_nextscn(elf.get(), nullptr)); section != nullptr;
       section = ::elf_nextscn(elf.get(), section)) {
    GElf_Shdr header{};
    if (whole(::gelf_getshdr(section, &header))->sh_type != SHT_DYNAMIC) {
      continue;
    }
    Elf_Data* entries = whole(::elf_getdata(section, nullptr));
    GElf_Dyn entry{};
    for (int index = 0; ::gelf_getdyn(entries, index, &entry) != nullptr; ++index) {
      if (entry.d_tag == DT_NEEDED) {
        linkage.needed.emplace_back(
            whole(::elf_strptr(elf.get(), header.sh_link, entry.d_un.d_val)));
      }
    }
  }
  return linkage;
}

}  // namespace jobq::provisioners
