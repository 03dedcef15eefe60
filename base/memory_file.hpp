#pragma once

#include <sys/mman.h>

#include "base/file.hpp"

namespace jobq {

/// A file without a name, for a child's output: unlike a pipe, nobody has to keep reading it.
inline File memory_file() {
  File file(::memfd_create("output", MFD_CLOEXEC));
  if (!file) {
    throw_errno("create", "a file in memory");
  }
  return file;
}

}  // namespace jobq
