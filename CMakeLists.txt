cmake_minimum_required(VERSION 3.25)
project(jobq VERSION 0.2.0 LANGUAGES CXX)

option(JOBQ_BUILD_TESTS "Build the unit tests" ON)

include(cmake/Conventions.cmake)
include(cmake/Precompile.cmake)
include(cmake/Targets.cmake)

find_package(nlohmann_json 3.11 REQUIRED)
find_package(Boost 1.88 CONFIG REQUIRED)

add_subdirectory(base)
add_subdirectory(queue)
add_subdirectory(clients)
add_subdirectory(workers)
add_subdirectory(provisioners)
add_subdirectory(jobs)
include(cmake/Python.cmake)

foreach(folder IN ITEMS base queue clients workers provisioners jobs/sweep jobs/workflow)
  jobq_find_targets(targets "${PROJECT_SOURCE_DIR}/${folder}" EXECUTABLE STATIC_LIBRARY)
  jobq_use_precompiled(jobq_precompiled ${targets})
endforeach()

include(cmake/CondaLibraries.cmake)
include(cmake/Install.cmake)

if(JOBQ_BUILD_TESTS)
  enable_testing()
  set(CMAKE_UNITY_BUILD OFF) # Test files often have fixtures of the same name.
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()

if(JOBQ_SANITIZE)
  include(cmake/Sanitize.cmake)
endif()
