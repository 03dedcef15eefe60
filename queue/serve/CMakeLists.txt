add_library(jobq_serve STATIC
  child_data.cpp
  data_handler.cpp
  data_sender.cpp
  exchange_handler.cpp
  file_handler.cpp
  serve.cpp
  validation.cpp
)
target_link_libraries(jobq_serve PUBLIC jobq_intake jobq_store jobq_protocol)
