add_library(jobq_host STATIC
  cgroup.cpp
  gpu_discovery.cpp
  gpu_health.cpp
  gpu_lock.cpp
  gpu_set.cpp
  gpu_turns.cpp
  gpu_use.cpp
  machine.cpp
  memory_limit.cpp
  memory_sample.cpp
  network.cpp
  nvml.cpp
  process_tree.cpp
  service_notifier.cpp
  standing_files.cpp
  work_folder.cpp
)
target_link_libraries(jobq_host PUBLIC jobq_storage PRIVATE ${CMAKE_DL_LIBS})
