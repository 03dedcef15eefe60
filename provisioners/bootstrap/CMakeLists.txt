find_package(Boost 1.88 CONFIG REQUIRED)
find_library(JOBQ_LIBELF elf REQUIRED)
find_path(JOBQ_LIBELF_INCLUDE gelf.h REQUIRED)

add_library(jobq_machine_folder STATIC machine_folder.cpp passed_environment.cpp)
target_link_libraries(jobq_machine_folder PUBLIC jobq_remote_shell)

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

add_library(jobq_machine_connection STATIC
  ../machine_connection.cpp
  bundle.cpp
  bundles.cpp
  elf.cpp
  install.cpp
  libraries.cpp
  libtorch.cpp
  scripts.cpp
  shell_session.cpp
)
jobq_embed_scripts(jobq_machine_connection machine set_up)
target_include_directories(jobq_machine_connection SYSTEM PRIVATE "${JOBQ_LIBELF_INCLUDE}")
target_link_libraries(jobq_machine_connection
  PUBLIC jobq_machine_folder
  PRIVATE jobq_child_process jobq_worker Boost::headers Threads::Threads "${JOBQ_LIBELF}")
