jobq_add_tests(base_tests
  SOURCES json_value_test.cpp subprocess_test.cpp suggest_test.cpp units_test.cpp
  LIBRARIES jobq_base)
