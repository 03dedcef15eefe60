# Settings shared by the whole project and by jobs/ when it is built alone.
include_guard(GLOBAL)

option(JOBQ_WERROR "Treat compiler warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# For CMAKE_UNITY_BUILD, which ./dev sets. Relative paths let clones share compiled objects.
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)
set(CMAKE_UNITY_BUILD_RELOCATABLE ON)

# The build folder has the shape of an installation, so programs find their files the same way in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/bin")
set(JOBQ_SHARE_DIR "${CMAKE_BINARY_DIR}/share/jobq")

cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH JOBQ_SOURCE_DIR)
include_directories("${JOBQ_SOURCE_DIR}")

# Designated initialisers leave fields at their defaults on purpose.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers
                    $<$<BOOL:${JOBQ_WERROR}>:-Werror>)
if(CMAKE_UNITY_BUILD)
  # GCC takes each source of a unity build for a header.
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endif()
# Unlike RUNPATH, RPATH holds for a program's libraries too, and outranks the LD_LIBRARY_PATH that a
# `module load` sets.
add_link_options(LINKER:--as-needed LINKER:--disable-new-dtags)

# Compiles NAME.sh into `target`: its sources get a string literal by including the script's path
# from the repository root, with ".inc" added.
function(jobq_embed_scripts target)
  foreach(name IN LISTS ARGN)
    file(READ ${name}.sh script)
    file(CONFIGURE OUTPUT "${CMAKE_CURRENT_BINARY_DIR}/${name}.sh.inc"
         CONTENT "R\"script(@script@)script\"" @ONLY)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${name}.sh)
  endforeach()
  target_include_directories(${target} PRIVATE "${PROJECT_BINARY_DIR}")
endfunction()
