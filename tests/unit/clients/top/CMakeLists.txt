jobq_add_tests(top_tests SOURCES keys_test.cpp monitor_test.cpp LIBRARIES jobq_top)
