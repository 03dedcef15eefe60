find_package(CURL REQUIRED)
find_package(OpenSSL REQUIRED)

# The providers vast and runpod, and what they share.
add_library(jobq_provider_clouds STATIC
  account_key.cpp
  api.cpp
  cuda.cpp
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
jobq_embed_scripts(jobq_provider_clouds machine ../runpod/start ../vast/start)
target_link_libraries(jobq_provider_clouds
  PUBLIC jobq_worker
  PRIVATE jobq_machine_folder jobq_remote_shell
          CURL::libcurl nlohmann_json::nlohmann_json OpenSSL::Crypto)
