jobq_add_tests(sweep_tests SOURCES decision_test.cpp sampler_test.cpp space_test.cpp
  LIBRARIES jobq_sweep)
