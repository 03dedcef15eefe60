add_library(jobq_terminal STATIC
  console.cpp
  text.cpp
)
target_link_libraries(jobq_terminal PUBLIC jobq_model PRIVATE Boost::headers)
