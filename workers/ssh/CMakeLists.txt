find_package(libssh2 1.11 CONFIG REQUIRED)
find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto)

add_executable(jq-ssh
  batched_aes.cpp
  dial.cpp
  host_check.cpp
  key_text.cpp
  known_hosts.cpp
  login.cpp
  main.cpp
  openssh.cpp
  relay.cpp
  session.cpp
  settings.cpp
)
target_link_libraries(jq-ssh
  PRIVATE jobq_command_line jobq_remote_shell libssh2::libssh2 OpenSSL::Crypto)
