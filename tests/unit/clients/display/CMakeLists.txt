jobq_add_tests(display_tests SOURCES flame_graph_test.cpp formats_test.cpp log_text_test.cpp
  LIBRARIES jobq_display)
