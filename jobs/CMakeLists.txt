# What runs inside a task. This folder also builds alone, against the LibTorch of a GPU host.
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  cmake_minimum_required(VERSION 3.25)
  project(jobq_jobs LANGUAGES CXX)
  include(../cmake/Conventions.cmake)
  list(APPEND CMAKE_BUILD_RPATH "$ORIGIN/../lib") # Where a pool puts the libraries that it sends.
endif()

add_library(jobq_task INTERFACE)
add_library(jobq::task ALIAS jobq_task)
set_target_properties(jobq_task PROPERTIES EXPORT_NAME task)
target_compile_features(jobq_task INTERFACE cxx_std_20)
target_include_directories(jobq_task INTERFACE
  "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/api/include>" $<INSTALL_INTERFACE:include>)

if(PROJECT_NAME STREQUAL "jobq_jobs")
  # Only the part of base/ that jq-job needs. GPU hosts still have GCC 12, which lacks <format>.
  find_package(Boost 1.74 CONFIG REQUIRED)
  add_library(jobq_base STATIC
    ../base/environment.cpp ../base/file.cpp ../base/text.cpp ../base/user_folders.cpp)
  target_link_libraries(jobq_base PRIVATE Boost::headers)
  set(required REQUIRED)
else()
  # A GPU host gets jq-workflow with its worker, and so needs no yaml-cpp.
  add_subdirectory(workflow)
  # A sweep runs on the queue's host.
  add_subdirectory(sweep)
endif()

# ./dev sets this to the folder that jobs/training/libtorch.sh prints.
set(JOBQ_PINNED_TORCH "" CACHE PATH "The pinned release of the package torch, to be loaded at run time")
if(JOBQ_PINNED_TORCH)
  set(Torch_DIR "${JOBQ_PINNED_TORCH}/share/cmake/Torch" CACHE PATH "" FORCE)
endif()

list(APPEND CMAKE_MODULE_PATH "${CMAKE_CURRENT_SOURCE_DIR}/cmake")
find_package(Torch 2.7 MODULE ${required})
if(NOT Torch_FOUND)
  message(STATUS "LibTorch was not found: skipping jq-job and its jobs, such as train")
  return()
endif()

find_package(CURL REQUIRED)
find_path(EXIF_INCLUDE_DIR libexif/exif-data.h REQUIRED)
find_library(EXIF_LIBRARY exif REQUIRED)
find_package(JPEG REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(PNG 1.6.32 REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
# Debian's CMake package of libzip demands programs that libzip-dev does not bring.
find_path(LIBZIP_INCLUDE_DIR zip.h REQUIRED)
find_library(LIBZIP_LIBRARY zip REQUIRED)

add_subdirectory(ml)
add_subdirectory(training)
