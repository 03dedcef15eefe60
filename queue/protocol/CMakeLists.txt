add_library(jobq_remote_shell STATIC
  pool_hosts.cpp
  queue_address.cpp
  remote_shell.cpp
)
target_link_libraries(jobq_remote_shell PUBLIC jobq_storage)

find_package(Threads REQUIRED)

add_library(jobq_protocol STATIC
  channel.cpp
  conversation.cpp
  data_listing.cpp
  data_walk.cpp
  packed_tasks.cpp
  packing.cpp
  tree.cpp
  tree_receiver.cpp
  tree_sender.cpp
)
target_link_libraries(jobq_protocol
  PUBLIC jobq_storage Boost::headers nlohmann_json::nlohmann_json Threads::Threads)
