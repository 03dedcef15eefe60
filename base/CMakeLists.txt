# jobs/CMakeLists.txt names the few of these that must also compile with GCC 12.
add_library(jobq_base STATIC
  capture.cpp
  clock.cpp
  disk_space.cpp
  environment.cpp
  file.cpp
  folder_identity.cpp
  installation.cpp
  join_folders.cpp
  json_value.cpp
  paths.cpp
  plain_path.cpp
  process_limits.cpp
  processes.cpp
  read_only.cpp
  sh_word.cpp
  subprocess.cpp
  suggest.cpp
  text.cpp
  units.cpp
  user_folders.cpp
)
target_link_libraries(jobq_base PRIVATE nlohmann_json::nlohmann_json Boost::headers)
set_source_files_properties(installation.cpp PROPERTIES
  COMPILE_DEFINITIONS JOBQ_VERSION="${PROJECT_VERSION}")
# So that a program that starts no other has none of Asio.
set_source_files_properties(capture.cpp subprocess.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_library(jobq_container_engine STATIC container_engine.cpp)
target_link_libraries(jobq_container_engine PUBLIC jobq_base)

add_subdirectory(terminal)
add_subdirectory(command_line)
