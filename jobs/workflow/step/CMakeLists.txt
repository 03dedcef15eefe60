find_package(CURL REQUIRED)
find_package(libzip CONFIG REQUIRED)
find_package(ZLIB REQUIRED)

add_library(jobq_step STATIC
  artifacts.cpp
  bubblewrap.cpp
  children.cpp
  container_engines.cpp
  current_task.cpp
  layout.cpp
  ports.cpp
  remote/archives.cpp
  remote/git.cpp
  remote/http.cpp
  remote/location.cpp
  remote/remote.cpp
  remote/s3.cpp
  sandbox.cpp
  sidecars.cpp
  step.cpp
  values.cpp
  volumes.cpp
)
target_link_libraries(jobq_step PUBLIC jobq_base
  PRIVATE jobq::task jobq_container_engine CURL::libcurl libzip::zip nlohmann_json::nlohmann_json
          ZLIB::ZLIB)

# For hosts that have no bubblewrap of their own. In bin/ it would hide one that they do have.
find_program(JOBQ_BWRAP bwrap)
if(JOBQ_BWRAP)
  file(MAKE_DIRECTORY "${JOBQ_SHARE_DIR}")
  file(CREATE_LINK "${JOBQ_BWRAP}" "${JOBQ_SHARE_DIR}/bwrap" SYMBOLIC)
endif()
