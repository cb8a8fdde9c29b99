set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/bsp)
include_directories(${PROJECT_SOURCE_DIR})
link_libraries(fmt::fmt)

bsp_add_app(allreduce allreduce/allreduce.cc)
bsp_add_app(stats stats/stats.cc)

add_custom_target(bsp_apps DEPENDS allreduce stats)
