#include "workers/probe/tool/unwinder.hpp"

#include <fcntl.h>

#include <new>

#include <elfutils/libdwfl.h>

#include "base/file.hpp"

namespace jobq::workers {
namespace {

/// Runaway recursion, or a damaged stack, must not keep a thread paused.
constexpr std::size_t deepest = 512;

/// Looks first among the process's own files, which in a sandbox are not ours.
int find_elf(Dwfl_Module* module, void** root, const char* name, Dwarf_Addr base, char** file_name,
             Elf** elf) {
  if (*root != nullptr && name[0] == '/') {
    const std::string path = *static_cast<const std::string*>(*root) + name;
    std::error_code absent;
    if (fs::is_regular_file(path, absent)) {
      return ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
    }
  }
  return ::dwfl_linux_proc_find_elf(module, root, name, base, file_name, elf);
}

/// libdw's own search may ask a debuginfod server, and would do so while a thread is paused.
int find_no_debuginfo(Dwfl_Module*, void**, const char*, Dwarf_Addr, const char*, const char*,
                      GElf_Word, char**) {
  return -1;
}

constexpr Dwfl_Callbacks callbacks{.find_elf = find_elf, .find_debuginfo = find_no_debuginfo};

int give_root(Dwfl_Module*, void** user_data, const char*, Dwarf_Addr, void* root) {
  *user_data = root;
  return DWARF_CB_OK;
}

int take_frame(Dwfl_Frame* frame, void* argument) {
  auto& addresses = *static_cast<std::vector<std::uint64_t>*>(argument);
  Dwarf_Addr address = 0;
  bool is_executing = false;
  if (!::dwfl_frame_pc(frame, &address, &is_executing)) {
    return DWARF_CB_ABORT;
  }
  // A return address lies after its call, and so perhaps in the next function.
  addresses.push_back(is_executing ? address : address - 1);
  return addresses.size() < deepest ? DWARF_CB_OK : DWARF_CB_ABORT;
}

}  // namespace

Unwinder::Unwinder(int pid)
    : root_("/proc/" + std::to_string(pid) + "/root"), dwfl_(::dwfl_begin(&callbacks), ::dwfl_end) {
  if (!dwfl_) {
    throw std::bad_alloc();
  }
  // If these fail, the process has gone, and unwinding will find nothing.
  ::dwfl_linux_proc_report(dwfl_.get(), pid);
  ::dwfl_report_end(dwfl_.get(), nullptr, nullptr);
  ::dwfl_getmodules(dwfl_.get(), give_root, &root_, 0);
  ::dwfl_linux_proc_attach(dwfl_.get(), pid, /*assume_ptrace_stopped=*/true);
}

std::vector<std::uint64_t> Unwinder::unwind(int thread) const {
  std::vector<std::uint64_t> addresses;
  ::dwfl_getthread_frames(dwfl_.get(), thread, take_frame, &addresses);
  return addresses;
}

Frames Unwinder::name(const std::vector<std::uint64_t>& addresses) {
  Frames frames;
  for (const std::uint64_t address : addresses) {
    const auto [known, is_new] = frames_.try_emplace(address);
    if (is_new) {
      known->second = frame_at(address);
    }
    const StackFrame& frame = known->second;
    if (frames.empty() || frame.function != StackFrame::unnamed || frame != frames.back()) {
      frames.push_back(frame);
    }
  }
  return frames;
}

StackFrame Unwinder::frame_at(std::uint64_t address) {
  Dwfl_Module* module = ::dwfl_addrmodule(dwfl_.get(), address);
  if (module == nullptr) {
    return {.place = "generated code"};
  }
  const std::string file =
      ::dwfl_module_info(module, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
  const std::string function = symbols_.try_emplace(module, module).first->second.name_at(address);
  return {.function = function.empty() ? StackFrame::unnamed : function,
          .place = file.starts_with("[vdso") ? "vdso" : fs::path(file).filename().string()};
}

}  // namespace jobq::workers
