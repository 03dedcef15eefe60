# What `cmake --install` puts where. The folders are fixed, not GNUInstallDirs': the programs find
# share/jobq from their own place, which lets an installation be moved.
include(CMakePackageConfigHelpers)

jobq_find_targets(programs "${PROJECT_SOURCE_DIR}" EXECUTABLE)
add_custom_target(programs)
jobq_find_targets(modules "${PROJECT_SOURCE_DIR}" MODULE_LIBRARY)
add_dependencies(programs jq ${programs} ${modules})

# Programs look for libraries where the build found them and in the installation. They are linked
# that way from the start: to leave room for a later change, CMake would pad their RPATH with empty
# entries, which the loader reads as the current folder.
set(library_path ${CMAKE_BUILD_RPATH} "$ORIGIN/../lib")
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

# `./dev install` adds the libraries with this.
add_executable(copy_programs tools/install/copy_programs.cpp)
target_link_libraries(copy_programs PRIVATE jobq_command_line jobq_machine_connection)
set_target_properties(copy_programs PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/tools")
jobq_use_precompiled(jobq_precompiled copy_programs)
