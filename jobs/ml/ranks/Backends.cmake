# Gives jobq_ml what LibTorch's collectives need: Gloo always, and NCCL where it can be compiled.
cmake_path(SET torch_root NORMALIZE "${Torch_DIR}/../../..")

if(NOT EXISTS "${torch_root}include/gloo/context.h")
  set(stand_ins "${CMAKE_CURRENT_BINARY_DIR}/stand-ins")
  foreach(header IN ITEMS algorithm common/error context rendezvous/store transport/device)
    file(CONFIGURE OUTPUT "${stand_ins}/gloo/${header}.h"
         CONTENT "#include \"jobs/ml/ranks/gloo_declarations.hpp\"\n")
  endforeach()
  target_include_directories(jobq_ml SYSTEM PRIVATE "${stand_ins}")
endif()

option(JOBQ_NCCL "Use NCCL between GPUs if LibTorch has it and the headers are found" ON)
if(JOBQ_NCCL AND EXISTS "${torch_root}lib/libtorch_cuda.so")
  find_package(CUDAToolkit QUIET)
  # Only the NCCL that came with LibTorch, from conda or pip: its version sets the size of structures.
  find_path(nccl_headers nccl.h
    PATHS "${torch_root}include" "${torch_root}../nvidia/nccl/include" NO_DEFAULT_PATH NO_CACHE)
  # LibTorch's CUDA headers need the whole toolkit, of which this is the part most often left out.
  find_path(toolkit_headers cusolverDn.h PATHS ${CUDAToolkit_INCLUDE_DIRS} NO_DEFAULT_PATH NO_CACHE)
  if(nccl_headers AND toolkit_headers)
    target_include_directories(jobq_ml SYSTEM PRIVATE "${nccl_headers}" ${CUDAToolkit_INCLUDE_DIRS})
    target_link_libraries(jobq_ml PRIVATE "${torch_root}lib/libtorch_cuda.so" "${torch_root}lib/libc10_cuda.so")
    set_source_files_properties(ranks/nccl.cpp PROPERTIES COMPILE_DEFINITIONS "USE_C10D_NCCL")
  else()
    message(STATUS "The headers of NCCL or the CUDA toolkit were not found: ranks will use Gloo on GPUs too")
  endif()
endif()
set_source_files_properties(ranks/group.cpp PROPERTIES COMPILE_DEFINITIONS USE_C10D_GLOO)
