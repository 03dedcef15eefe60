add_library(jobq_pools STATIC
  checks.cpp
  fit.cpp
  lock.cpp
  options.cpp
  providers.cpp
  syntax.cpp
)
target_link_libraries(jobq_pools PUBLIC jobq_command_line jobq_storage)
