# What `cmake --install` puts where. The folders are fixed, not GNUInstallDirs': the programs find
# share/jobq from their own place, which lets an installation be moved.
include(CMakePackageConfigHelpers)

jobq_find_targets(programs "${PROJECT_SOURCE_DIR}" EXECUTABLE)
add_custom_target(programs)
jobq_find_targets(modules "${PROJECT_SOURCE_DIR}" MODULE_LIBRARY)
add_dependencies(programs jq ${programs} ${modules})

# Programs look for libraries in the installation and where the build found them. They are linked
# that way from the start: to leave room for a later change, CMake would pad their RPATH with empty
# entries, which the loader reads as the current folder.
set(library_path "$ORIGIN/../lib/jobq" ${CMAKE_BUILD_RPATH})
set_target_properties(${programs} PROPERTIES
  INSTALL_RPATH "${library_path}"
  INSTALL_RPATH_USE_LINK_PATH ON
  BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS ${programs} DESTINATION bin)
install(SCRIPT cmake/LinkJq.cmake)
install(DIRECTORY "${CMAKE_BINARY_DIR}/share/" DESTINATION share PATTERN __pycache__ EXCLUDE)

install(DIRECTORY jobs/api/include/ DESTINATION include)
install(TARGETS jobq_task EXPORT jobq)
install(EXPORT jobq NAMESPACE jobq:: FILE jobqConfig.cmake DESTINATION share/cmake/jobq)
install(FILES jobs/cmake/FindTorch.cmake DESTINATION share/cmake/jobq)
write_basic_package_version_file(jobqConfigVersion.cmake
  COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
install(FILES "${PROJECT_BINARY_DIR}/jobqConfigVersion.cmake" DESTINATION share/cmake/jobq)
