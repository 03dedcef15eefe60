add_library(jobq_files STATIC
  bell.cpp
  capture.cpp
  disk_space.cpp
  disk_trouble.cpp
  file.cpp
  follow_links.cpp
  git_state.cpp
  installation.cpp
  join_folders.cpp
  log_file.cpp
  log_parts.cpp
  process_limits.cpp
  plain_path.cpp
  processes.cpp
  queue_owner.cpp
  queue_paths.cpp
  read_only.cpp
  shared_files.cpp
  storage.cpp
  storage_names.cpp
  user_folders.cpp
)
target_link_libraries(jobq_files PUBLIC jobq_model PRIVATE Boost::headers)
set_source_files_properties(installation.cpp PROPERTIES
  COMPILE_DEFINITIONS JOBQ_VERSION="${PROJECT_VERSION}")
