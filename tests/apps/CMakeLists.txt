set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_subdirectory(${PROJECT_SOURCE_DIR}/docs/example example)

bsp_add_test(apps
  SOURCES harness.cc kmeans_test.cc small_apps_test.cc stepping_test.cc trainers_test.cc
  LIBRARIES bsp_runtime_driver bsp::api fmt::fmt ${CMAKE_DL_LIBS})
# The gradient check calls into mlp's own code.
target_sources(apps_test PRIVATE mlp_test.cc mlp_parts_test.cc
  $<TARGET_OBJECTS:mlp>)
target_link_libraries(apps_test PRIVATE bsp_apps_common)
target_compile_definitions(apps_test PRIVATE BSP_DOCS="${PROJECT_SOURCE_DIR}/docs")
add_dependencies(apps_test bsp_apps mean mixture)

bsp_add_test(linear
  SOURCES harness.cc linear_data.cc linreg_test.cc logreg_test.cc predict_test.cc stats_test.cc
    training_test.cc
  LIBRARIES bsp_runtime_driver bsp_apps_common fmt::fmt)
add_dependencies(linear_test stats logreg linreg predict mean mixture)

bsp_add_test(models SOURCES harness.cc scale_test.cc weights_test.cc
  LIBRARIES bsp_runtime_driver bsp::api fmt::fmt)
add_dependencies(models_test fm gbdt kmeans linreg logreg mlp predict)

bsp_add_app(vertex_probe vertex_probe.cc)
bsp_add_test(graphs SOURCES harness.cc graphs_test.cc edge_lists_test.cc text_ids_test.cc
  LIBRARIES bsp_runtime_driver bsp::api fmt::fmt)
target_compile_definitions(graphs_test PRIVATE BSP_SOURCE="${PROJECT_SOURCE_DIR}")
add_dependencies(graphs_test pagerank components sssp influence vertex_probe)

bsp_add_test(gbdt SOURCES harness.cc gbdt_test.cc gbdt_forest_test.cc gbdt_input_test.cc
  LIBRARIES bsp_runtime_driver bsp::api fmt::fmt)
add_dependencies(gbdt_test gbdt predict)

bsp_add_app(table_misuse table_misuse.cc)
bsp_add_test(tables SOURCES harness.cc fm_test.cc sparse_table_test.cc
  LIBRARIES bsp_runtime_driver bsp::api fmt::fmt)
add_dependencies(tables_test fm predict sparse_fit table_misuse)

bsp_add_test(authoring SOURCES harness.cc authoring_test.cc LIBRARIES bsp_runtime_driver bsp::api fmt::fmt)
add_dependencies(authoring_test witness pi)

bsp_add_test(driver SOURCES harness.cc driver_test.cc LIBRARIES bsp_runtime_driver bsp::api fmt::fmt)
add_dependencies(driver_test bsp-run witness kmeans pagerank)
