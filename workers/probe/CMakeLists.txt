find_library(JOBQ_LIBDW dw REQUIRED)
find_path(JOBQ_LIBDW_INCLUDE elfutils/libdwfl.h REQUIRED)
find_program(JOBQ_PY_SPY py-spy)

configure_file(sitecustomize.py "${JOBQ_SHARE_DIR}/python/startup/sitecustomize.py" COPYONLY)
configure_file(jobq_import_hooks.py "${JOBQ_SHARE_DIR}/python/startup/jobq_import_hooks.py" COPYONLY)

add_library(jobq_probe_setup STATIC permission.cpp py_spy_path.cpp)
target_link_libraries(jobq_probe_setup PUBLIC jobq_storage)
set_source_files_properties(py_spy_path.cpp PROPERTIES
  COMPILE_DEFINITIONS "JOBQ_PY_SPY=\"$<$<BOOL:${JOBQ_PY_SPY}>:${JOBQ_PY_SPY}>\"")

add_library(jobq_probe_tool STATIC
  tool/findings.cpp
  tool/flame.cpp
  tool/folded_stacks.cpp
  tool/function_name.cpp
  tool/py_spy.cpp
  tool/stack.cpp
  tool/symbols.cpp
  tool/target.cpp
  tool/tracer.cpp
  tool/unwinder.cpp
)
target_include_directories(jobq_probe_tool SYSTEM PRIVATE "${JOBQ_LIBDW_INCLUDE}")
target_link_libraries(jobq_probe_tool
  PUBLIC jobq_child_process jobq_host jobq_probe_setup PRIVATE "${JOBQ_LIBDW}")

add_executable(jq-probe tool/main.cpp)
target_link_libraries(jq-probe PRIVATE jobq_probe_tool)
