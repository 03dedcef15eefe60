# Finds a shared LibTorch, and defines Torch::Torch. It takes the usual CMAKE_PREFIX_PATH or Torch_DIR.
#
# LibTorch's own TorchConfig.cmake only marks the place. Running that of a CUDA build, which is what
# pip installs, needs a matching CUDA toolkit; we compile no CUDA, and many GPU hosts have no toolkit.
include(FindPackageHandleStandardArgs)

find_path(Torch_DIR TorchConfig.cmake
  PATHS ${CMAKE_PREFIX_PATH} ENV CMAKE_PREFIX_PATH ${CMAKE_SYSTEM_PREFIX_PATH}
  PATH_SUFFIXES Torch share/cmake/Torch lib/cmake/Torch
  NO_DEFAULT_PATH)
if(Torch_DIR AND EXISTS "${Torch_DIR}/TorchConfigVersion.cmake")
  file(STRINGS "${Torch_DIR}/TorchConfigVersion.cmake" Torch_VERSION REGEX "set\\(PACKAGE_VERSION \"")
  string(REGEX MATCH "[0-9]+(\\.[0-9]+)+" Torch_VERSION "${Torch_VERSION}")
  cmake_path(SET torch_root NORMALIZE "${Torch_DIR}/../../..")
  foreach(name IN ITEMS torch torch_cpu c10)
    find_library(${name}_file ${name} PATHS "${torch_root}lib" NO_DEFAULT_PATH NO_CACHE)
  endforeach()
endif()

find_package_handle_standard_args(Torch
  REQUIRED_VARS Torch_DIR torch_file torch_cpu_file c10_file
  VERSION_VAR Torch_VERSION)

if(Torch_FOUND AND NOT TARGET Torch::Torch)
  add_library(Torch::Torch INTERFACE IMPORTED)
  target_include_directories(Torch::Torch INTERFACE
    "${torch_root}include" "${torch_root}include/torch/csrc/api/include")
  if(NOT JOBQ_PINNED_TORCH)
    # libtorch has no symbols of its own, but it is what loads the CUDA kernels where there are any.
    target_link_libraries(Torch::Torch INTERFACE -Wl,--no-as-needed "${torch_file}" -Wl,--as-needed)
  endif()
  target_link_libraries(Torch::Torch INTERFACE "${torch_cpu_file}" "${c10_file}")
  # LibTorch finds its own dependencies when it is loaded; pip keeps them in other folders.
  target_link_options(Torch::Torch INTERFACE LINKER:--allow-shlib-undefined)
endif()
