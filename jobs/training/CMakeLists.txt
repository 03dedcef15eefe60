foreach(job IN ITEMS train evaluate fedavg fedavg-client)
  configure_file(../jobs.d/${job}.json "${JOBQ_SHARE_DIR}/jobs.d/${job}.json" COPYONLY)
  file(READ ../jobs.d/${job}.json ${job}_description)
endforeach()
configure_file(descriptions.hpp.in descriptions.hpp @ONLY)

# The parts that need no LibTorch.
add_library(jobq_training STATIC checkpoint.cpp copies.cpp params.cpp plan.cpp predictions.cpp table_params.cpp)
target_sources(jobq_training PRIVATE fedavg/federation.cpp fedavg/partition.cpp fedavg/replies.cpp)
target_include_directories(jobq_training PUBLIC "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(jobq_training PUBLIC jobq::task jobq_ml_data PRIVATE Boost::headers)

# The parts that do.
add_library(jobq_jobs OBJECT evaluate.cpp jobs.cpp ranks.cpp setup.cpp train.cpp units.cpp
  fine_tuning.cpp fedavg/average.cpp fedavg/client.cpp fedavg/server.cpp fedavg/small_network.cpp)
set_target_properties(jobq_jobs PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(jobq_jobs PUBLIC jobq::task jobq_ml)
target_include_directories(jobq_jobs PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_precompile_headers(jobq_jobs REUSE_FROM jobq_ml)

add_executable(jq-job main.cpp)
target_link_libraries(jq-job PRIVATE pthread ${CMAKE_DL_LIBS})
# Or each task that is forked from a warm process would look up the same symbols again.
target_link_options(jq-job PRIVATE LINKER:-z,now)

if(NOT JOBQ_PINNED_TORCH)
  target_sources(jq-job PRIVATE libtorch_linked.cpp)
  target_link_libraries(jq-job
    PRIVATE jobq_jobs jobq_ml jobq_training jobq_ml_kernels)
  if(TARGET jobq_nccl)
    target_link_libraries(jq-job PRIVATE jobq_nccl)
  endif()
  return()
endif()

# With the pinned release, jq-job finds LibTorch as it runs, and then loads these modules. It holds
# all the other code itself, so that they need no library but LibTorch.
target_sources(jq-job PRIVATE libtorch_loaded.cpp)
target_link_libraries(jq-job
  PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,jobq_training,jobq_ml_data,jobq_ml_kernels,jobq_base>")
set_property(TARGET jq-job PROPERTY LINK_LIBRARY_OVERRIDE
  "WHOLE_ARCHIVE,jobq_ml_data,jobq_ml_kernels,jobq_base")
target_link_options(jq-job PRIVATE "LINKER:--export-dynamic-symbol=*4jobq*")
foreach(name IN ITEMS jobs nccl)
  add_library(${name}_module MODULE)
  target_link_libraries(${name}_module PRIVATE jobq_${name})
  set_target_properties(${name}_module PROPERTIES
    OUTPUT_NAME ${name} PREFIX "" LIBRARY_OUTPUT_DIRECTORY "${JOBQ_SHARE_DIR}" SKIP_BUILD_RPATH ON)
endforeach()
add_dependencies(jq-job jobs_module)
configure_file(libtorch.sh "${JOBQ_SHARE_DIR}/libtorch.sh" COPYONLY)

# Never built: it puts the source in compile_commands.json, for clang-tidy and editors.
add_library(libtorch_linked OBJECT EXCLUDE_FROM_ALL libtorch_linked.cpp)
target_link_libraries(libtorch_linked PRIVATE jobq::task)
