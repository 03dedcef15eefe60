# The C++ example is a project of its own, which the tests build against an installation.
# This target is never built: it puts the source in compile_commands.json, for clang-tidy and editors.
set(kineto_LIBRARY torch) # See jobs/CMakeLists.txt.
find_package(Torch CONFIG QUIET)
if(Torch_FOUND)
  add_library(example_sources OBJECT EXCLUDE_FROM_ALL cpp-job/spirals.cpp)
  target_link_libraries(example_sources PRIVATE jobq::task torch)
endif()
