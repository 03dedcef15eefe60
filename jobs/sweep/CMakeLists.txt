configure_file(../jobs.d/sweep.json "${JOBQ_SHARE_DIR}/jobs.d/sweep.json" COPYONLY)

add_library(jobq_sweep STATIC
  decision.cpp
  density.cpp
  dimension.cpp
  events.cpp
  halving.cpp
  json_cursor.cpp
  numbers.cpp
  sampler.cpp
  settings.cpp
  space.cpp
  tpe.cpp
  trials.cpp
)
target_link_libraries(jobq_sweep PUBLIC jobq_base)

add_executable(jq-sweep main.cpp)
target_link_libraries(jq-sweep PRIVATE jobq_sweep)
