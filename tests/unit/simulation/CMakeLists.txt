add_library(jobq_simulation OBJECT
  bad_line.cpp exchange_referee.cpp fake_host.cpp fake_program.cpp fake_user.cpp main.cpp
  referee.cpp rules.cpp run_referee.cpp simulation.cpp urgency_referee.cpp workload.cpp)
target_link_libraries(jobq_simulation PUBLIC jobq_worker)
jobq_use_precompiled(jobq_precompiled jobq_simulation)

# A program in build/tests/, and a test that runs it for so many steps.
function(jobq_add_simulation name steps)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE jobq_simulation)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/tests")
  add_test(NAME ${name} COMMAND ${name} --steps ${steps})
  if(IS_DIRECTORY /dev/shm)
    set_tests_properties(${name} PROPERTIES ENVIRONMENT TMPDIR=/dev/shm)
  endif()
endfunction()

# The simulation must notice when a guard is taken out of a copy of one source file. The linker
# prefers that copy to the library's own.
function(jobq_add_mutant name file old new finding)
  set(source "${PROJECT_SOURCE_DIR}/${file}")
  set(mutant "${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp")
  add_custom_command(OUTPUT "${mutant}" DEPENDS "${source}" mutate.cmake VERBATIM
    COMMAND "${CMAKE_COMMAND}" "-DSOURCE=${source}" "-DTARGET=${mutant}" "-DOLD=${old}"
            "-DNEW=${new}" -P "${CMAKE_CURRENT_SOURCE_DIR}/mutate.cmake")
  jobq_add_simulation(${name} 20000 "${mutant}")
  jobq_use_precompiled(jobq_precompiled ${name})
  set_target_properties(${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  set_tests_properties(${name} PROPERTIES
    PASS_REGULAR_EXPRESSION "seed [0-9]+, step [0-9]+: task [0-9]+: ${finding}")
endfunction()

jobq_add_simulation(simulation 12000)
# In this run, one urgent task could take the room that is made for another.
add_test(NAME simulation_of_two_urgent_tasks COMMAND simulation --seed 2027034 --steps 1)

jobq_add_mutant(simulation_without_fence queue/store/runs/reports.cpp
  "if (!is_open && " "if (false && !is_open && " "a stale run recorded")
jobq_add_mutant(simulation_without_offsets queue/store/runs/reports.cpp
  "if (event.offset > recorded_to)" "if (event.offset > 0)" "an event was recorded twice")
jobq_add_mutant(simulation_without_resending workers/run/runs.cpp
  "std::exchange(run.events_sent, 0)" "events.size()" "an event that it wrote was not recorded")
jobq_add_mutant(simulation_without_sparing queue/model/preemption.cpp
  "return occupant.would_lose_progress() || " "return " "it gave way without a checkpoint")
