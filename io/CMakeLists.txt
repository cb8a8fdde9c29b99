add_library(bsp_storage STATIC error.cc storage/descriptor.cc storage/local_storage.cc
  storage/storage.cc)
target_include_directories(bsp_storage PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(bsp_storage PUBLIC fmt::fmt)

add_subdirectory(input)
