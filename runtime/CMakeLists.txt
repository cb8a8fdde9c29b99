# All that a plugin links: no libuv, no ZooKeeper.
add_library(bsp_api STATIC api/flags.cc api/part_file.cc api/schema.cc)
add_library(bsp::api ALIAS bsp_api)
target_include_directories(bsp_api PUBLIC include)
target_compile_features(bsp_api PUBLIC cxx_std_20)
target_link_libraries(bsp_api PUBLIC nlohmann_json::nlohmann_json PRIVATE fmt::fmt)
include(bsp_add_app.cmake)
