find_package(Boost 1.88 CONFIG REQUIRED)
find_library(JOBQ_LIBELF elf REQUIRED)
find_path(JOBQ_LIBELF_INCLUDE gelf.h REQUIRED)

add_library(jobq_machine_folder STATIC machine_folder.cpp passed_environment.cpp)
target_link_libraries(jobq_machine_folder PUBLIC jobq_remote_shell)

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
