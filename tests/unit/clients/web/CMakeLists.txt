jobq_add_tests(web_tests SOURCES address_test.cpp graph_layout_test.cpp LIBRARIES jobq_web)
