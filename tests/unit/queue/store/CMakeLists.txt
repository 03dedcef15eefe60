jobq_add_tests(store_tests
  SOURCES audit_test.cpp control_test.cpp exchange_test.cpp family_test.cpp graph_test.cpp
          random_use_test.cpp ranks_test.cpp retention_test.cpp rounds_test.cpp store_test.cpp
          waking_test.cpp
  LIBRARIES jobq_store)

jobq_add_tests(inspection_tests SOURCES probes_test.cpp samples_test.cpp LIBRARIES jobq_store_read)

jobq_add_tests(backup_tests SOURCES backup_test.cpp LIBRARIES jobq_store)
jobq_add_tests(race_tests SOURCES races_test.cpp LIBRARIES jobq_store)
