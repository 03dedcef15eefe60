add_executable(protocol_client client.cpp)
target_link_libraries(protocol_client PRIVATE jobq::task)
target_compile_options(protocol_client PRIVATE -O0)
set_target_properties(protocol_client PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/tests")
