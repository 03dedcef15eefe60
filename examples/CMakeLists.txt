# The C++ example is a project of its own, which the tests build against an installation.
# This target is never built: it puts the source in compile_commands.json, for clang-tidy and editors.
list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/jobs/cmake")
find_package(Torch MODULE QUIET)
if(Torch_FOUND)
  add_library(example_sources OBJECT EXCLUDE_FROM_ALL cpp-job/spirals.cpp)
  target_link_libraries(example_sources PRIVATE jobq::task Torch::Torch)
endif()
