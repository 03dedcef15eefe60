# Workers link this too, so it uses neither SQLite nor the command line's parser.
add_library(jobq_intake STATIC
  data_options.cpp
  entries.cpp
  entry_request.cpp
  git_listing.cpp
  grid.cpp
  job_catalogue.cpp
  job_command.cpp
  job_description.cpp
  job_parameters.cpp
  option_values.cpp
  plan.cpp
  project_code.cpp
  spawn.cpp
  spec_checks.cpp
  submission.cpp
  sweep.cpp
  task_copy.cpp
  task_edit.cpp
  task_options.cpp
  text_file.cpp
  trial_entry.cpp
  upload.cpp
  upload_listing.cpp
  upload_paths.cpp
  values.cpp
)
target_link_libraries(jobq_intake PUBLIC jobq_storage PRIVATE Boost::headers)
