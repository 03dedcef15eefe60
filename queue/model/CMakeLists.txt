add_library(jobq_model STATIC
  clock.cpp
  environment.cpp
  fate.cpp
  lease_watch.cpp
  metrics.cpp
  resources.cpp
  retention.cpp
  schedule.cpp
  waiting.cpp
)
target_link_libraries(jobq_model PRIVATE nlohmann_json::nlohmann_json)
