add_library(jobq_storage STATIC
  bell.cpp
  disk_trouble.cpp
  disk_usage.cpp
  environments.cpp
  follow_links.cpp
  git_state.cpp
  log_file.cpp
  log_parts.cpp
  notifier_lock.cpp
  pool_files.cpp
  queue_owner.cpp
  queue_paths.cpp
  shared_files.cpp
  storage.cpp
  storage_names.cpp
  volumes.cpp
)
target_link_libraries(jobq_storage PUBLIC jobq_model PRIVATE Boost::headers)
