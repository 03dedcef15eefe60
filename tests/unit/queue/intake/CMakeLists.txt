jobq_add_tests(intake_tests
  SOURCES entries_test.cpp spawn_test.cpp submission_test.cpp
  LIBRARIES jobq_intake)
