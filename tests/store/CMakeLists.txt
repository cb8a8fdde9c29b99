add_library(bsp_store_testing STATIC history.cc real_store.cc)
target_link_libraries(bsp_store_testing PUBLIC bsp_deploy_backends_local)
target_compile_options(bsp_store_testing PRIVATE -O1)

bsp_add_test(store SOURCES contract_test.cc faults_test.cc LIBRARIES bsp_store_testing bsp_models)

add_executable(store_tool store_tool.cc)
target_link_libraries(store_tool PRIVATE bsp_store_testing)
target_compile_options(store_tool PRIVATE -O1)

add_executable(store_speed EXCLUDE_FROM_ALL speed.cc)
target_compile_definitions(store_speed PRIVATE THREADED)
target_link_libraries(store_speed PRIVATE bsp_store_testing ${ZOOKEEPER_LIBRARY})
set_target_properties(store_tool store_speed PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
