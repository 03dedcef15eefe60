find_package(nlohmann_json 3.11 REQUIRED)
find_package(spdlog REQUIRED)
find_package(Threads REQUIRED)

add_subdirectory(bootstrap)
add_subdirectory(providers/cloud)
add_subdirectory(providers/slurm)

# What makes machines and keeps workers on them.
add_library(jobq_provisioners STATIC
  providers/local.cpp
  providers/ssh.cpp
)
target_link_libraries(jobq_provisioners
  PUBLIC jobq_provider_clouds jobq_worker
  PRIVATE jobq_provider_slurm jobq_remote_shell jobq_tether
          nlohmann_json::nlohmann_json Threads::Threads)
