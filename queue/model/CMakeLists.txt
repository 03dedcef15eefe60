add_library(jobq_model STATIC
  clock.cpp
  environment.cpp
  metrics.cpp
  resources.cpp
  retention.cpp
  schedule.cpp
)
target_link_libraries(jobq_model PRIVATE nlohmann_json::nlohmann_json)
