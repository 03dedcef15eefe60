add_subdirectory(display)
add_subdirectory(cli)
add_subdirectory(web)
add_subdirectory(top)
