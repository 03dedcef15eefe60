# Gathers the Python packages in one folder, which the worker puts on every task's PYTHONPATH.
set(python_folder "${JOBQ_SHARE_DIR}/python")

function(jobq_copy_python from to)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE "${from}" "${from}/*.py" "${from}/py.typed")
  list(FILTER files EXCLUDE REGEX "^build/") # pip leaves it.
  foreach(file IN LISTS files)
    configure_file("${from}/${file}" "${to}/${file}" COPYONLY)
  endforeach()
endfunction()

jobq_copy_python("${PROJECT_SOURCE_DIR}/jobs/api/python" "${python_folder}")
jobq_copy_python("${PROJECT_SOURCE_DIR}/clients/python" "${python_folder}")
jobq_copy_python("${PROJECT_SOURCE_DIR}/workers/keeper/python" "${python_folder}/startup")

# A private copy, so that every host has the same one, and the user's own is not hidden.
list(TRANSFORM CMAKE_PREFIX_PATH APPEND "/lib/python3*/site-packages" OUTPUT_VARIABLE patterns)
file(GLOB cloudpickle_hints ${patterns} "/usr/lib/python3/dist-packages")
find_path(JOBQ_CLOUDPICKLE cloudpickle.py HINTS ${cloudpickle_hints}
  PATH_SUFFIXES cloudpickle REQUIRED
  DOC "The folder of the Python package cloudpickle, release 3 or later")
jobq_copy_python("${JOBQ_CLOUDPICKLE}" "${python_folder}/jobq_client/cloudpickle")

# Libraries find their plugins through this, also where pip has installed nothing.
set(dist_info "${python_folder}/jobq-${PROJECT_VERSION}.dist-info")
configure_file("${PROJECT_SOURCE_DIR}/clients/python/entry_points.txt" "${dist_info}/entry_points.txt" COPYONLY)
file(CONFIGURE OUTPUT "${dist_info}/METADATA"
  CONTENT "Metadata-Version: 2.1\nName: jobq\nVersion: ${PROJECT_VERSION}\n")
