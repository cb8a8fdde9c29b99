add_library(bsp_models STATIC bucket_model.cc disk_model.cc zookeeper_model.cc network_model.cc world.cc)
target_link_libraries(bsp_models PUBLIC bsp_api bsp_coordinator_control)

add_library(bsp_simulation OBJECT cluster.cc promises.cc scenario.cc simulate.cc workload.cc)
target_link_libraries(bsp_simulation PUBLIC bsp_runtime_master bsp_runtime_worker bsp_runtime_sweep bsp_runtime_store
  bsp_runtime_plan bsp_models)

function(bsp_add_simulator name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE bsp_simulation)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endfunction()

bsp_add_simulator(simulate)
add_test(NAME simulation COMMAND simulate 15000)
add_dependencies(core_tests simulate)
set_tests_properties(simulation PROPERTIES LABELS core)

# Mutants show how much the simulator can find, and a sanitizer adds nothing to that.
if(BSP_SANITIZE)
  return()
endif()

# bsp_add_mutant(NAME FILE OLD NEW [OLD NEW]...): the simulator with one safeguard cut out
# of a copy of FILE. The test passes only if the simulator then finds a broken promise, in seeds
# in which the real code breaks none.
function(bsp_add_mutant name file)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${file})
  file(READ ${PROJECT_SOURCE_DIR}/${file} source)
  while(ARGN)
    list(POP_FRONT ARGN old new)
    string(FIND "${source}" "${old}" at)
    if(at EQUAL -1)
      message(FATAL_ERROR "${file} no longer has '${old}', which the mutant ${name} replaces")
    endif()
    string(REPLACE "${old}" "${new}" source "${source}")
  endwhile()
  file(CONFIGURE OUTPUT ${name}.cc CONTENT "@source@" @ONLY)
  bsp_add_simulator(simulate_${name} ${CMAKE_CURRENT_BINARY_DIR}/${name}.cc)
  # The copy comes first, so its functions take the place of the library's.
  target_link_options(simulate_${name} PRIVATE LINKER:--allow-multiple-definition)
  add_test(NAME simulation_${name} COMMAND simulate_${name} 15000)
  set_tests_properties(simulation_${name} PROPERTIES PASS_REGULAR_EXPRESSION "breaks a promise")
endfunction()

bsp_add_mutant(without_fence coordinator/control/fence.cc
  "Op::check(\"leader\", epoch_.value())" "Op::check(\"leader\", Op::kAnyVersion)"
  "SerializeAsString(), pulse_version_)" "SerializeAsString())")
bsp_add_mutant(without_read_back coordinator/control/fence.cc
  "landed == sequence_" "landed > sequence_")
bsp_add_mutant(without_duplicate_check coordinator/protocol/leader/barrier.cc
  "answered_.intersects(node)" "false")
bsp_add_mutant(splitting_accumulated_results coordinator/protocol/leader/barrier.cc
  "result.is_accumulated()" "false")
bsp_add_mutant(without_outwaiting coordinator/control/publishing.cc
  "objects.outwait_permits()" "objects.erase(permit)")
bsp_add_mutant(without_counting_batches coordinator/protocol/stateful/letter_exchange.cc
  "== batches.sent" "> 0 && batches.sent")
bsp_add_mutant(blaming_kills_on_trials runtime/sweep/trial_scheduler.cc
  "failure.crashed_in != name_of(alone)" "!failure.lost")
bsp_add_mutant(blaming_memory_on_trials runtime/sweep/trial_error.cc "std::bad_alloc" "std::bad_cast")
