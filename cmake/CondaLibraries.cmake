# A pool sends its hosts the libraries that the programs load, unchanged. Some of conda-forge's are
# unfit for that, so the programs load corrected copies from lib/jobq.
find_path(JOBQ_CONDA_PREFIX conda-meta PATHS ${CMAKE_PREFIX_PATH} NO_DEFAULT_PATH)
if(NOT JOBQ_CONDA_PREFIX)
  return()
endif()
find_program(JOBQ_PATCHELF patchelf REQUIRED)

# Has the command after `name` change a copy of that library.
function(jobq_correct_library name)
  set(original "${JOBQ_CONDA_PREFIX}/lib/${name}")
  set(copy "${CMAKE_BINARY_DIR}/lib/jobq/${name}")
  if(EXISTS "${original}")
    add_custom_command(OUTPUT "${copy}" DEPENDS "${original}" VERBATIM
      COMMAND "${CMAKE_COMMAND}" -E copy "${original}" "${copy}.part"
      COMMAND ${ARGN} "${copy}.part"
      COMMAND "${CMAKE_COMMAND}" -E rename "${copy}.part" "${copy}")
    target_sources(corrected_libraries PRIVATE "${copy}")
    install(FILES "${copy}" DESTINATION lib/jobq)
  endif()
endfunction()

add_custom_target(corrected_libraries)
jobq_find_targets(programs "${PROJECT_SOURCE_DIR}" EXECUTABLE)
foreach(program IN LISTS programs)
  add_dependencies(${program} corrected_libraries)
endforeach()

# They are mostly debugging information.
jobq_correct_library(libstdc++.so.6 "${CMAKE_STRIP}" --strip-debug)
jobq_correct_library(libgcc_s.so.1 "${CMAKE_STRIP}" --strip-debug)

# It names SQLite by an absolute path.
jobq_correct_library(libSQLiteCpp.so.0
  "${JOBQ_PATCHELF}" --replace-needed "${JOBQ_CONDA_PREFIX}/lib/libsqlite3.so" libsqlite3.so.0)
