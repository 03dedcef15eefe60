add_library(jobq_remote_shell STATIC
  queue_address.cpp
  remote_shell.cpp
)
target_link_libraries(jobq_remote_shell PUBLIC jobq_files)

find_package(Threads REQUIRED)

add_library(jobq_wire STATIC
  channel.cpp
  conversation.cpp
  packed_tasks.cpp
  packing.cpp
  tree.cpp
  tree_receiver.cpp
  tree_sender.cpp
)
target_link_libraries(jobq_wire
  PUBLIC jobq_files Boost::headers nlohmann_json::nlohmann_json Threads::Threads)
