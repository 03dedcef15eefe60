add_library(jobq_keeper_orders STATIC order_bytes.cpp orders.cpp)
target_link_libraries(jobq_keeper_orders PUBLIC jobq_storage PRIVATE Boost::headers)

add_executable(jq-keeper
  children.cpp
  given_folders.cpp
  helpers.cpp
  idle_watch.cpp
  launch.cpp
  main.cpp
  python_loader.cpp
  shared_memory.cpp
  supervision.cpp
  task_folders.cpp
  task_output.cpp
  warm_process.cpp
  warm_processes.cpp
)
target_link_libraries(jq-keeper PRIVATE jobq_host jobq_keeper_orders)
