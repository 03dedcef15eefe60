file(GLOB commands CONFIGURE_DEPENDS commands/*.cpp)

add_library(jobq_cli STATIC
  ${commands}
  command_table.cpp
  context.cpp
  dispatch.cpp
  doctor/host_checks.cpp
  doctor/queue_checks.cpp
  enqueue_options.cpp
  pass_on.cpp
  selection_options.cpp
  service/service.cpp
  service/unit_file.cpp
  staged_checkpoint.cpp
  submit.cpp
)
target_link_libraries(jobq_cli
  PUBLIC jobq_command_line jobq_intake jobq_store
  PRIVATE nlohmann_json::nlohmann_json)

# One program under two names: called as `jq`, it passes other calls on to the JSON processor.
add_executable(jobq main.cpp)
target_link_libraries(jobq PRIVATE jobq_cli)
add_custom_target(jq ALL
  COMMAND "${CMAKE_COMMAND}" -E create_symlink jobq "$<TARGET_FILE_DIR:jobq>/jq"
  DEPENDS jobq)
