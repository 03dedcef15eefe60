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
  admission.cpp
  audit.cpp
  backup.cpp
  batch.cpp
  cancel.cpp
  catch_up.cpp
  changes.cpp
  checkpoints.cpp
  claims.cpp
  columns.cpp
  control.cpp
  copies.cpp
  database.cpp
  damage.cpp
  demand.cpp
  edit.cpp
  ephemeral.cpp
  exchange.cpp
  gang_claims.cpp
  gang_ends.cpp
  gangs.cpp
  gpu_faults.cpp
  graph.cpp
  machines.cpp
  outlook.cpp
  parts.cpp
  pool_history.cpp
  pools.cpp
  probes.cpp
  prune.cpp
  records.cpp
  reports.cpp
  restore.cpp
  retention.cpp
  retry.cpp
  runs.cpp
  samples.cpp
  schema.cpp
  selection_sql.cpp
  shared_rows.cpp
  starts.cpp
  store.cpp
  task_inserter.cpp
  writer.cpp
)
# The simulation links changed copies in its place.
set_source_files_properties(reports.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(jobq_store PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(jobq_store
  PUBLIC jobq_files jobq_pools
  PRIVATE jobq_wire SQLiteCpp nlohmann_json::nlohmann_json Boost::headers)

add_subdirectory(read)
