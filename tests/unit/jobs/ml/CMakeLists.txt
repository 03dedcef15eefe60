if(TARGET jobq_ml_data)
  jobq_add_tests(ml_data_tests
    SOURCES csv_table_test.cpp dataset_test.cpp unpacked_cache_test.cpp weight_formats_test.cpp
    LIBRARIES jobq_ml_data)
  jobq_add_tests(ml_layer_tests SOURCES layers_test.cpp LIBRARIES jobq_ml jobq_ml_kernels jobq_ml_data)
endif()
