add_library(jobq_serve STATIC
  exchange_desk.cpp
  file_desk.cpp
  serve.cpp
  vetting.cpp
)
target_link_libraries(jobq_serve PUBLIC jobq_intake jobq_store jobq_wire)
