# In a folder of its own, which the end-to-end tests put on LD_LIBRARY_PATH.
add_library(nvml_stand_in SHARED nvml_stand_in.cpp)
set_target_properties(nvml_stand_in PROPERTIES
  OUTPUT_NAME nvidia-ml
  SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/tests/nvml")

jobq_add_tests(host_tests
  SOURCES gpu_set_test.cpp gpu_turns_test.cpp machine_test.cpp service_notifier_test.cpp
          standing_files_test.cpp
  LIBRARIES jobq_host)
add_dependencies(host_tests nvml_stand_in)
target_compile_definitions(host_tests PRIVATE NVML_STAND_IN="$<TARGET_FILE:nvml_stand_in>")

# Alone, since its forks inherit what other tests have freed, which ASan holds on to.
jobq_add_tests(memory_limit_tests SOURCES memory_limit_test.cpp LIBRARIES jobq_host)
