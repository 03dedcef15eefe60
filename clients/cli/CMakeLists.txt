file(GLOB commands CONFIGURE_DEPENDS commands/*.cpp)

add_library(jobq_cli STATIC
  ${commands}
  api/requests.cpp
  api/watch.cpp
  command_table.cpp
  comparison.cpp
  completion/completions.cpp
  context.cpp
  dispatch.cpp
  display/csv.cpp
  display/leader_table.cpp
  display/metric_formats.cpp
  display/report_changes.cpp
  display/rank_table.cpp
  display/task_page.cpp
  doctor/address_checks.cpp
  doctor/host_checks.cpp
  doctor/pool_checks.cpp
  doctor/queue_checks.cpp
  enqueue_options.cpp
  follow/log_stream.cpp
  follow/stops.cpp
  follow/wait_progress.cpp
  follow/waiter.cpp
  interrupt.cpp
  like.cpp
  notify/notifier.cpp
  notify/run_command.cpp
  notify/trouble.cpp
  pass_on.cpp
  probing.cpp
  read_ahead.cpp
  remote/answer.cpp
  remote/call.cpp
  remote/connection.cpp
  remote/dialogue.cpp
  remote/display.cpp
  remote/caller_files.cpp
  remote/output_relay.cpp
  remote/uploads.cpp
  selection_options.cpp
  service/service.cpp
  service/unit_file.cpp
  shell/clean_up_process.cpp
  shell/shell_host.cpp
  shell/shell_task.cpp
  shell/terminal_client.cpp
  shell/terminal_server.cpp
  submit.cpp
  workflow_plan.cpp
)
target_link_libraries(jobq_cli
  PUBLIC jobq_command_line jobq_display jobq_intake jobq_serve jobq_store_read
  PRIVATE jobq_automatic_workers jobq_pool_options jobq_remote_shell jobq_protocol nlohmann_json::nlohmann_json)

# The completion scripts are compiled in, and also lie where the shells look in an installation.
configure_file(completion/jq.bash "${CMAKE_BINARY_DIR}/share/bash-completion/completions/jobq" COPYONLY)
configure_file(completion/jq.zsh "${CMAKE_BINARY_DIR}/share/zsh/site-functions/_jobq" COPYONLY)
foreach(shell bash zsh)
  file(READ completion/jq.${shell} script)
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
