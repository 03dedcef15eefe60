add_library(jobq_terminal STATIC
  chart.cpp
  console.cpp
  script_output.cpp
  status_line.cpp
  table.cpp
  text.cpp
)
target_link_libraries(jobq_terminal PUBLIC jobq_base PRIVATE Boost::headers)
