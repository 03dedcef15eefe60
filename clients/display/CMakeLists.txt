# What more than one client shows.
add_library(jobq_display STATIC flame_graph.cpp flame_layout.cpp formats.cpp log_text.cpp
  port_links.cpp sweeps.cpp task_summary.cpp task_terms.cpp worker_host.cpp)
target_link_libraries(jobq_display PUBLIC jobq_remote_shell jobq_store_read jobq_terminal Boost::headers
  PRIVATE jobq_command_line jobq_intake)
