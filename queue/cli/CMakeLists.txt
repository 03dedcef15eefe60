file(GLOB commands CONFIGURE_DEPENDS commands/*.cpp)

add_library(jobq_cli STATIC
  ${commands}
  command_table.cpp
  completions.cpp
  context.cpp
  dispatch.cpp
  doctor/host_checks.cpp
  doctor/queue_checks.cpp
  enqueue_options.cpp
  formats.cpp
  interrupt.cpp
  log_stream.cpp
  metric_formats.cpp
  pass_on.cpp
  report_changes.cpp
  script_output.cpp
  selection_options.cpp
  service/service.cpp
  service/unit_file.cpp
  staged_checkpoint.cpp
  submit.cpp
  task_page.cpp
  wait_progress.cpp
  waiter.cpp
)
target_link_libraries(jobq_cli
  PUBLIC jobq_command_line jobq_intake jobq_store_read
  PRIVATE nlohmann_json::nlohmann_json)

# The completion scripts are compiled in, and also lie where the shells look in an installation.
configure_file(shells/jq.bash "${CMAKE_BINARY_DIR}/share/bash-completion/completions/jobq" COPYONLY)
configure_file(shells/jq.zsh "${CMAKE_BINARY_DIR}/share/zsh/site-functions/_jobq" COPYONLY)
foreach(shell bash zsh)
  file(READ shells/jq.${shell} script)
  file(CONFIGURE OUTPUT jq.${shell}.inc CONTENT "R\"script(@script@)script\"" @ONLY)
endforeach()
set_source_files_properties(commands/completion.cpp PROPERTIES
  INCLUDE_DIRECTORIES "${PROJECT_BINARY_DIR}")

# One program under two names: called as `jq`, it passes other calls on to the JSON processor.
add_executable(jobq main.cpp)
target_link_libraries(jobq PRIVATE jobq_cli)
add_custom_target(jq ALL
  COMMAND "${CMAKE_COMMAND}" -E create_symlink jobq "$<TARGET_FILE_DIR:jobq>/jq"
  DEPENDS jobq)
