find_package(GTest REQUIRED)

# The tests of everything but the apps' mathematics: `tests/run sanitize core` builds and runs these.
add_custom_target(core_tests)

# bsp_add_test(NAME SOURCES ... LIBRARIES ...): one GoogleTest program, run by ctest as NAME.
function(bsp_add_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name}_test ${ARG_SOURCES})
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name}_test PRIVATE ${ARG_LIBRARIES} GTest::gmock GTest::gtest_main)
  target_compile_options(${name}_test PRIVATE -O1)
  target_compile_definitions(${name}_test PRIVATE
    BSP_SHARED_DATA="${PROJECT_SOURCE_DIR}/../shared/data"
    BSP_BUILD_DIR="${PROJECT_BINARY_DIR}")
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_test(NAME ${name} COMMAND ${name}_test)
  if(NOT CMAKE_CURRENT_SOURCE_DIR MATCHES "/tests/apps$")
    add_dependencies(core_tests ${name}_test)
    set_tests_properties(${name} PROPERTIES LABELS core)
  endif()
endfunction()

add_subdirectory(unit)
add_subdirectory(input)
add_subdirectory(storage)
add_subdirectory(apps)
add_subdirectory(protocol)
add_subdirectory(sim)
add_subdirectory(store)
add_subdirectory(pool)
add_subdirectory(job)
add_subdirectory(e2e)
add_subdirectory(released)
