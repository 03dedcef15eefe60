jobq_add_tests(terminal_tests
  SOURCES chart_test.cpp table_test.cpp text_test.cpp
  LIBRARIES jobq_terminal)
