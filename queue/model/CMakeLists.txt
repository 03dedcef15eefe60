add_library(jobq_model STATIC
  blame.cpp
  container_command.cpp
  data_sets.cpp
  dependency_count.cpp
  lease_watch.cpp
  metrics.cpp
  next_state.cpp
  placeholder_syntax.cpp
  placeholders.cpp
  pool.cpp
  pool_fit.cpp
  ports.cpp
  preemption.cpp
  resources.cpp
  retention.cpp
  schedule.cpp
  shell_scanner.cpp
  shell_script.cpp
  shortfall.cpp
  waiting.cpp
)
target_link_libraries(jobq_model
  PUBLIC jobq_base
  PRIVATE jobq_command_line nlohmann_json::nlohmann_json Boost::headers)
# The simulation links a changed copy in its place.
set_source_files_properties(preemption.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
