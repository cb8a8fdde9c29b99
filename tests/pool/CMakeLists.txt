add_library(pool_simulation STATIC simulation.cc)
target_link_libraries(pool_simulation PUBLIC bsp_coordinator_pool)

bsp_add_test(pool SOURCES prober_test.cc simulation_test.cc slot_queue_test.cc
  LIBRARIES pool_simulation)

add_executable(simulate_pool simulate_pool.cc)
target_link_libraries(simulate_pool PRIVATE pool_simulation fmt::fmt)
set_target_properties(simulate_pool PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
