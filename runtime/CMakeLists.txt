# All that a plugin links: no libuv, no ZooKeeper.
add_library(bsp_api STATIC)
add_library(bsp::api ALIAS bsp_api)
bsp_compile_folder(bsp_api sdk)
bsp_compile_folder(bsp_api sdk/graph)
# Rows, and the optimisers' square roots, then go a vector at a time.
set_source_files_properties(sdk/sparse_table.cc sdk/table_shard.cc PROPERTIES
  COMPILE_OPTIONS "-O3;-fno-math-errno;-ffp-contract=off")
target_include_directories(bsp_api PUBLIC include)
target_compile_features(bsp_api PUBLIC cxx_std_20)
target_link_libraries(bsp_api PUBLIC nlohmann_json::nlohmann_json PRIVATE fmt::fmt-header-only)
include(bsp_add_app.cmake)

bsp_add_folder(runtime/watch COLD LIBRARIES nlohmann_json::nlohmann_json fmt::fmt)
bsp_add_folder(runtime/telemetry)

bsp_add_folder(runtime/plugin LIBRARIES PkgConfig::hwy)
bsp_add_folder(runtime/output)
bsp_add_folder(runtime/model)
bsp_add_folder(runtime/app)
bsp_add_folder(runtime/plan)

bsp_add_folder(runtime/sweep)

bsp_add_folder(runtime/master)
bsp_add_folder(runtime/worker)
bsp_add_folder(runtime/store)
bsp_add_folder(runtime/driver)
bsp_add_folder(runtime/process)

# The driver with all that it needs inside, for the tests of apps in other projects.
add_library(bsp_driver SHARED $<TARGET_OBJECTS:bsp_runtime_driver>)
add_library(bsp::driver ALIAS bsp_driver)
target_link_libraries(bsp_driver PRIVATE bsp_runtime_driver INTERFACE bsp::api)
target_link_options(bsp_driver PRIVATE LINKER:--exclude-libs,ALL,--no-undefined)
set_target_properties(bsp_api bsp_driver PROPERTIES
  ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
