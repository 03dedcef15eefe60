# Provides what LibTorch's collectives need: Gloo always, and NCCL where it can be compiled.
cmake_path(SET torch_root NORMALIZE "${Torch_DIR}/../../..")

if(NOT EXISTS "${torch_root}include/gloo/context.h")
  set(stand_ins "${CMAKE_CURRENT_BINARY_DIR}/stand-ins")
  foreach(header IN ITEMS algorithm common/error context rendezvous/store transport/device)
    file(CONFIGURE OUTPUT "${stand_ins}/gloo/${header}.h"
         CONTENT "#include \"jobs/ml/ranks/gloo_declarations.hpp\"\n")
  endforeach()
  target_include_directories(jobq_ml SYSTEM PRIVATE "${stand_ins}")
endif()

set_source_files_properties(ranks/group.cpp PROPERTIES COMPILE_DEFINITIONS USE_C10D_GLOO
                                                       SKIP_UNITY_BUILD_INCLUSION ON)

option(JOBQ_NCCL "Use NCCL between GPUs if LibTorch has it and the headers are found" ON)
if(JOBQ_NCCL AND EXISTS "${torch_root}lib/libtorch_cuda.so")
  if(JOBQ_PINNED_TORCH)
    set(cuda_headers "${torch_root}../nvidia/cu13/include"
      "${CMAKE_PREFIX_PATH}/targets/x86_64-linux/include"
      "${CMAKE_PREFIX_PATH}/targets/x86_64-linux/include/cccl")
    set(required REQUIRED)
  else()
    find_package(CUDAToolkit QUIET)
    set(cuda_headers ${CUDAToolkit_INCLUDE_DIRS})
    set(required "")
  endif()
  # Only the NCCL that came with LibTorch, from conda or pip: its version sets the size of structures.
  find_path(nccl_headers nccl.h
    PATHS "${torch_root}include" "${torch_root}../nvidia/nccl/include" NO_DEFAULT_PATH NO_CACHE
    ${required})
  # LibTorch's CUDA headers need the whole toolkit, of which this is the part most often left out.
  find_path(toolkit_headers cusolverDn.h PATHS ${cuda_headers} NO_DEFAULT_PATH NO_CACHE ${required})
  if(nccl_headers AND toolkit_headers)
    add_library(jobq_nccl OBJECT ranks/nccl.cpp)
    set_target_properties(jobq_nccl PROPERTIES POSITION_INDEPENDENT_CODE ON UNITY_BUILD OFF)
    target_compile_definitions(jobq_nccl PRIVATE USE_C10D_NCCL)
    target_include_directories(jobq_nccl SYSTEM PRIVATE "${nccl_headers}" ${cuda_headers})
    target_link_libraries(jobq_nccl
      PUBLIC Torch::Torch "${torch_root}lib/libtorch_cuda.so" "${torch_root}lib/libc10_cuda.so")
  else()
    message(STATUS "The headers of NCCL or the CUDA toolkit were not found: ranks will use Gloo on GPUs too")
  endif()
endif()
