find_package(CURL REQUIRED)
find_package(OpenSSL REQUIRED)

# What the machines run at their start is compiled in.
set(scripts machine.sh ../vast/start.sh ../runpod/start.sh)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${scripts})
file(READ machine.sh machine_sh)
file(READ ../vast/start.sh vast_sh)
file(READ ../runpod/start.sh runpod_sh)
configure_file(scripts.hpp.in scripts.hpp @ONLY)

# The providers vast and runpod, and what they share.
add_library(jobq_provider_clouds STATIC
  account_key.cpp
  api.cpp
  fields.cpp
  http.cpp
  login.cpp
  rental.cpp
  start_script.cpp
  ../runpod/catalogue.cpp
  ../runpod/runpod.cpp
  ../runpod/volume.cpp
  ../vast/offers.cpp
  ../vast/vast.cpp
)
target_include_directories(jobq_provider_clouds PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(jobq_provider_clouds
  PUBLIC jobq_worker
  PRIVATE jobq_machine_folder jobq_remote_shell
          CURL::libcurl nlohmann_json::nlohmann_json OpenSSL::Crypto)
