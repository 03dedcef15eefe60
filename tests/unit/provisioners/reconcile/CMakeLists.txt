jobq_add_tests(reconcile_tests
  SOURCES plan_test.cpp provider_client_test.cpp
  LIBRARIES jobq_reconciler)
