find_package(cxxopts REQUIRED)

add_library(jobq_command_line STATIC
  arguments.cpp
  help.cpp
  parse.cpp
  program.cpp
)
target_link_libraries(jobq_command_line PUBLIC jobq_terminal)
# Only the header: the imported target would also link ICU, which slows every start.
target_include_directories(jobq_command_line SYSTEM PRIVATE
  $<TARGET_PROPERTY:cxxopts::cxxopts,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(jobq_command_line PRIVATE CXXOPTS_NO_REGEX)
