if(TARGET jobq_training)
  jobq_add_tests(training_tests SOURCES federation_test.cpp params_and_plan_test.cpp LIBRARIES jobq_training)
endif()
