find_package(ftxui 6 CONFIG REQUIRED)

# All that it knows and does, with no terminal and no FTXUI.
add_library(jobq_top STATIC
  figures.cpp
  help.cpp
  keys.cpp
  log_view.cpp
  monitor.cpp
  monitor_keys.cpp
  task_list.cpp
  task_pane.cpp
  task_table.cpp
  workers.cpp
)
target_link_libraries(jobq_top PUBLIC jobq_cli)

add_executable(jq-top draw.cpp main.cpp remote.cpp session.cpp terminal.cpp)
target_link_libraries(jq-top PRIVATE jobq_top jobq_remote_shell jobq_protocol ftxui::dom)
