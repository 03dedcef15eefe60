# jq links this too, so it may use no provider's code.
add_library(jobq_pool_options STATIC checks.cpp options.cpp syntax.cpp)
target_link_libraries(jobq_pool_options PUBLIC jobq_command_line jobq_model)
