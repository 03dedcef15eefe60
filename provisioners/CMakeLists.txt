find_package(nlohmann_json 3.11 REQUIRED)
find_package(spdlog REQUIRED)
find_package(Threads REQUIRED)

add_subdirectory(bootstrap)
add_subdirectory(options)
add_subdirectory(providers/cloud)
add_subdirectory(providers/slurm)

# What makes machines and keeps workers on them.
add_library(jobq_provisioners STATIC
  providers/local.cpp
  providers/ssh.cpp
)
target_link_libraries(jobq_provisioners
  PUBLIC jobq_provider_clouds jobq_worker
  PRIVATE jobq_provider_slurm jobq_remote_shell jobq_machine_connection
          nlohmann_json::nlohmann_json Threads::Threads)

# What decides when to.
add_library(jobq_reconciler STATIC
  make_provisioner.cpp
  reconcile/budget.cpp
  reconcile/data_room.cpp
  reconcile/inventory.cpp
  reconcile/life_cycle.cpp
  reconcile/links.cpp
  reconcile/placement.cpp
  reconcile/plan.cpp
  reconcile/pool_driver.cpp
  reconcile/async_call.cpp
  reconcile/reconciler.cpp
  reconcile/provider_client.cpp
  reconcile/wakeup.cpp
)
target_link_libraries(jobq_reconciler
  PUBLIC jobq_pool_options jobq_provisioners jobq_store_read
  PRIVATE jobq_automatic_workers Threads::Threads)

add_executable(jq-pool
  commands/change.cpp
  commands/dry_run.cpp
  commands/list.cpp
  commands/remove.cpp
  commands/run.cpp
  main.cpp
)
target_link_libraries(jq-pool PRIVATE jobq_command_line jobq_reconciler jobq_store_read)
