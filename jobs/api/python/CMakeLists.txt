# The worker puts this folder on every task's PYTHONPATH.
foreach(module jobq.py jobq_keras.py jobq_transformers.py)
  configure_file("${module}" "${JOBQ_SHARE_DIR}/python/${module}" COPYONLY)
endforeach()
