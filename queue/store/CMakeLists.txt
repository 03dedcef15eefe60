add_library(jobq_store STATIC
  columns.cpp
  records.cpp
)
target_link_libraries(jobq_store PUBLIC jobq_files PRIVATE SQLiteCpp nlohmann_json::nlohmann_json Boost::headers)
