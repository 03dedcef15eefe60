jobq_add_tests(serve_tests
  SOURCES channel_test.cpp serve_test.cpp tree_test.cpp
  LIBRARIES jobq_serve)
