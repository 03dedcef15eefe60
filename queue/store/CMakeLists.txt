# The migrations are compiled in, as a list of string literals in the order of their numbers.
file(GLOB migrations CONFIGURE_DEPENDS migrations/*.sql)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${migrations})
set(literals "")
foreach(migration IN LISTS migrations)
  file(READ "${migration}" sql)
  string(APPEND literals "R\"migration(${sql})migration\",\n")
endforeach()
file(CONFIGURE OUTPUT migrations.inc CONTENT "@literals@" @ONLY)

add_library(jobq_store STATIC
  columns.cpp
  database.cpp
  metric_values.cpp
  notify/notifications.cpp
  notify/rules.cpp
  pools/demand.cpp
  pools/machines.cpp
  pools/pool_history.cpp
  pools/pools.cpp
  read/view_row.cpp  # A notification keeps a copy of its task's row.
  records.cpp
  runs/admission.cpp
  runs/checkpoints.cpp
  runs/claims.cpp
  runs/damage.cpp
  runs/data_claims.cpp
  runs/exchange.cpp
  runs/gang_claims.cpp
  runs/gang_ends.cpp
  runs/gangs.cpp
  runs/gpu_faults.cpp
  runs/light_tasks.cpp
  runs/parts.cpp
  runs/pending_work.cpp
  runs/preemption.cpp
  runs/probes.cpp
  runs/replies.cpp
  runs/reports.cpp
  runs/retention.cpp
  runs/runs.cpp
  runs/samples.cpp
  runs/spawns.cpp
  runs/starts.cpp
  schema.cpp
  shared_rows.cpp
  store.cpp
  tasks/batch.cpp
  tasks/cancel.cpp
  tasks/changes.cpp
  tasks/children.cpp
  tasks/control.cpp
  tasks/edit.cpp
  tasks/ephemeral.cpp
  tasks/graph.cpp
  tasks/pruned_inputs.cpp
  tasks/requeue.cpp
  tasks/retry.cpp
  tasks/selection_sql.cpp
  tasks/task_data.cpp
  tasks/task_inserter.cpp
  upkeep/after_restore.cpp
  upkeep/audit.cpp
  upkeep/backup.cpp
  upkeep/copies.cpp
  upkeep/prunable.cpp
  upkeep/prune.cpp
  upkeep/prune_files.cpp
  upkeep/restore.cpp
  writer.cpp
)
# The simulation links changed copies in its place.
set_source_files_properties(runs/reports.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(jobq_store PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(jobq_store
  PUBLIC jobq_storage
  PRIVATE jobq_protocol SQLiteCpp nlohmann_json::nlohmann_json Boost::headers)

add_subdirectory(read)

add_library(jobq_automatic_workers STATIC upkeep/automatic_workers.cpp)
target_link_libraries(jobq_automatic_workers PUBLIC jobq_store_read)
