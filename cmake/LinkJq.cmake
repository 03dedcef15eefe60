# Run by `cmake --install`: gives jobq its short name, unless another program has it.
set(link "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/bin/jq")
set(target "")
if(IS_SYMLINK "${link}")
  file(READ_SYMLINK "${link}" target)
endif()

if(target STREQUAL "jobq" OR NOT (target OR EXISTS "${link}"))
  message(STATUS "Installing: ${link}")
  file(CREATE_LINK jobq "${link}" SYMBOLIC)
  list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${CMAKE_INSTALL_PREFIX}/bin/jq")
else()
  message(NOTICE "${link} is another program, and stays. Type 'jobq' where the manual says 'jq', "
                 "or install under another prefix.")
endif()
