find_package(inja REQUIRED)
find_package(Threads REQUIRED)
# The package's own target would add TLS and compression, which loopback has no use for.
find_path(HTTPLIB_INCLUDE_DIR httplib.h REQUIRED)

# Each folder is compiled in, as a list of names and string literals.
foreach(folder assets templates)
  file(GLOB files CONFIGURE_DEPENDS ${folder}/*)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  set(literals "")
  foreach(file IN LISTS files)
    cmake_path(GET file FILENAME name)
    file(READ "${file}" bytes)
    string(APPEND literals "{\"${name}\", R\"file(${bytes})file\"},\n")
  endforeach()
  file(CONFIGURE OUTPUT ${folder}.inc CONTENT "@literals@" @ONLY)
endforeach()

# What needs neither a queue nor a socket.
add_library(jobq_web STATIC graph_layout.cpp guard.cpp url.cpp)
target_link_libraries(jobq_web PUBLIC jobq_command_line jobq_store_read)

add_executable(jq-web
  main.cpp
  pages/actions.cpp
  pages/charts.cpp
  pages/graphs.cpp
  pages/groups.cpp
  pages/pieces.cpp
  pages/prometheus.cpp
  pages/ranks.cpp
  pages/rounds.cpp
  pages/sweep.cpp
  pages/task.cpp
  pages/task_table.cpp
  pages/tasks.cpp
  pages/trials.cpp
  pages/workers.cpp
  server.cpp
  site.cpp
  templates.cpp
)
target_include_directories(jq-web PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_include_directories(jq-web SYSTEM PRIVATE "${HTTPLIB_INCLUDE_DIR}")
# The library's 5 would make a browser's burst of connections wait a second.
set_source_files_properties(server.cpp PROPERTIES COMPILE_DEFINITIONS CPPHTTPLIB_LISTEN_BACKLOG=128)
target_link_libraries(jq-web
  PRIVATE jobq_cli jobq_display jobq_remote_shell jobq_web pantor::inja Threads::Threads)
