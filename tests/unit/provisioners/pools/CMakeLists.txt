jobq_add_tests(pool_tests
  SOURCES pools_test.cpp
  LIBRARIES jobq_pool_options jobq_store_read)
