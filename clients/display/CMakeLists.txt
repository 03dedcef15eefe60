# What more than one client shows.
add_library(jobq_display STATIC flame_graph.cpp flame_layout.cpp log_text.cpp)
target_link_libraries(jobq_display PUBLIC jobq_storage jobq_terminal)
