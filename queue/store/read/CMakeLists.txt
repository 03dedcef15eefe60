# Apart from jobq_store, so that workers do not link it.
add_library(jobq_store_read STATIC
  curves.cpp
  endings.cpp
  explain.cpp
  explain_line.cpp
  explain_urgency.cpp
  family.cpp
  history.cpp
  listing.cpp
  metrics.cpp
  original.cpp
  pools.cpp
  search.cpp
  stored_files.cpp
  tasks.cpp
  usage.cpp
  watch.cpp
  workers.cpp
)
target_link_libraries(jobq_store_read PUBLIC jobq_store)
