jobq_add_tests(store_read_tests
  SOURCES explain_test.cpp preemption_test.cpp tasks_test.cpp watch_test.cpp
  LIBRARIES jobq_store_read)
