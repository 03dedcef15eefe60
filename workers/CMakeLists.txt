find_package(nlohmann_json 3.11 REQUIRED)
find_package(cxxopts REQUIRED)
find_package(spdlog REQUIRED)
find_package(Threads REQUIRED)

add_subdirectory(container)
add_subdirectory(host)
add_subdirectory(keeper)
add_subdirectory(probe)
add_subdirectory(ssh)
add_subdirectory(uv)

add_library(jobq_child_process STATIC link/child_process.cpp)
target_link_libraries(jobq_child_process PUBLIC jobq_terminal Threads::Threads)

add_library(jobq_worker STATIC
  data/data_copies.cpp
  data/data_copy.cpp
  data/data_fetch.cpp
  data/data_receiver.cpp
  data/data_update.cpp
  data/run_data.cpp
  delegated_cgroup.cpp
  description.cpp
  event_loop.cpp
  link/command_dialer.cpp
  link/file_link.cpp
  link/notifications.cpp
  link/pipe.cpp
  link/pipe_link.cpp
  logging.cpp
  mirror/checkpoint_backlog.cpp
  mirror/run_file_transfer.cpp
  mirror/log_copier.cpp
  mirror/merge_trees.cpp
  mirror/mirror.cpp
  mirror/path_locks.cpp
  mirror/run_files.cpp
  mirror/sweep.cpp
  mirror/transfers.cpp
  mirror/undelivered.cpp
  mirror/volume_copy.cpp
  options.cpp
  probe/probes.cpp
  probe/sample_backlog.cpp
  probe/sampler.cpp
  probe/stall_watch.cpp
  detached/detachment.cpp
  detached/handover.cpp
  detached/detached_worker.cpp
  detached/status_files.cpp
  run/collector.cpp
  run/event_line.cpp
  run/inputs_file.cpp
  run/keeper_process.cpp
  run/keeper_pool.cpp
  run/last_lines.cpp
  run/libtorch_fetches.cpp
  run/preparation.cpp
  run/progress_bars.cpp
  run/python_exception.cpp
  run/rank_variables.cpp
  run/recovery.cpp
  run/run_log.cpp
  run/runs.cpp
  run/scalar_merger.cpp
  run/spool.cpp
  run/staged_checkpoint.cpp
  run/step_support.cpp
  run/strays.cpp
  run/supervision_event.cpp
  run/tensorboard.cpp
  run/tensorboard_records.cpp
  run/tensorboard_search.cpp
  run/tensorboard_tails.cpp
  run/uv_support.cpp
  run/verdict.cpp
  run/wandb_variables.cpp
  site.cpp
  stop_signals.cpp
  dead_worker_recovery.cpp
  worker.cpp
)
# The simulation links a changed copy in its place.
set_source_files_properties(run/runs.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(jobq_worker
  PUBLIC jobq_child_process jobq_command_line jobq_host jobq_intake jobq_keeper_orders
         jobq_probe_setup jobq_remote_shell jobq_store jobq_protocol spdlog::spdlog
  PRIVATE jobq_container Boost::headers nlohmann_json::nlohmann_json Threads::Threads)

add_executable(jq-worker main.cpp)
target_link_libraries(jq-worker PRIVATE jobq_worker)
add_dependencies(jq-worker jq-keeper jq-uv)
