jobq_add_tests(files_tests SOURCES files_test.cpp LIBRARIES jobq_storage)
