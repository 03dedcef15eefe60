find_package(Boost 1.88 CONFIG REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(yaml-cpp 0.8 REQUIRED)

add_subdirectory(step)

configure_file(../jobs.d/workflow.json "${JOBQ_SHARE_DIR}/jobs.d/workflow.json" COPYONLY)

add_library(jobq_workflow STATIC
  engine/call.cpp
  engine/conclusion.cpp
  engine/ending.cpp
  engine/engine.cpp
  engine/leaf.cpp
  engine/loop.cpp
  engine/placement.cpp
  engine/planner.cpp
  engine/retries.cpp
  engine/run.cpp
  engine/siblings.cpp
  error.cpp
  file/check.cpp
  file/check_variables.cpp
  file/graph.cpp
  file/schema.cpp
  file/workflow.cpp
  file/yaml.cpp
  json.cpp
  language/amounts.cpp
  language/evaluate.cpp
  language/expression.cpp
  language/regex.cpp
  language/scope.cpp
  submit/outline.cpp
  submit/rehearsal.cpp
  submit/submit.cpp
)
target_link_libraries(jobq_workflow
  PUBLIC jobq_base nlohmann_json::nlohmann_json
  PRIVATE jobq::task jobq_step Boost::headers yaml-cpp::yaml-cpp)

add_executable(jq-workflow main.cpp)
target_link_libraries(jq-workflow PRIVATE jobq_workflow)
