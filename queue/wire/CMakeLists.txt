add_library(jobq_remote_shell STATIC
  queue_address.cpp
  remote_shell.cpp
)
target_link_libraries(jobq_remote_shell PUBLIC jobq_files)
