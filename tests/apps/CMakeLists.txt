set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_subdirectory(${PROJECT_SOURCE_DIR}/docs/example example)

bsp_add_test(apps
  SOURCES harness.cc kmeans_test.cc logreg_test.cc small_apps_test.cc stepping_test.cc
  LIBRARIES bsp_driver bsp::api fmt::fmt ${CMAKE_DL_LIBS})
target_compile_definitions(apps_test PRIVATE BSP_DOCS="${PROJECT_SOURCE_DIR}/docs")
add_dependencies(apps_test bsp_apps mean mixture)
