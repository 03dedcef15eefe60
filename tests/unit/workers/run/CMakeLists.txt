jobq_add_tests(run_tests
  SOURCES delegated_cgroup_test.cpp event_line_test.cpp orders_test.cpp progress_bars_test.cpp
          tensorboard_test.cpp verdict_test.cpp
  LIBRARIES jobq_worker)

jobq_add_tests(worker_tests SOURCES worker_test.cpp LIBRARIES jobq_worker)
