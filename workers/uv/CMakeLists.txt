find_program(JOBQ_UV uv REQUIRED)
file(MAKE_DIRECTORY "${JOBQ_SHARE_DIR}")
file(CREATE_LINK "${JOBQ_UV}" "${JOBQ_SHARE_DIR}/uv" SYMBOLIC)

add_executable(jq-uv
  environment_key.cpp
  kept_builds.cpp
  layers.cpp
  main.cpp
  real_uv.cpp
  run_request.cpp
  shared_run.cpp
)
target_link_libraries(jq-uv PRIVATE jobq_storage Boost::headers)
