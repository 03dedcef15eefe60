jobq_add_tests(task_client_tests SOURCES json_test.cpp task_test.cpp LIBRARIES jobq::task)
