add_library(jobq_model STATIC
  blame.cpp
  clock.cpp
  container_command.cpp
  dependency_count.cpp
  environment.cpp
  fate.cpp
  json_value.cpp
  lease_watch.cpp
  metrics.cpp
  placeholder_syntax.cpp
  placeholders.cpp
  ports.cpp
  resources.cpp
  retention.cpp
  schedule.cpp
  sh_word.cpp
  shell_scanner.cpp
  shell_script.cpp
  shortfall.cpp
  suggest.cpp
  text.cpp
  units.cpp
  waiting.cpp
)
target_link_libraries(jobq_model PRIVATE nlohmann_json::nlohmann_json Boost::headers)
