find_package(BZip2 REQUIRED)
foreach(library libisal libsodium libutf8proc libuv libxxhash libzstd pugixml simpleini)
  pkg_check_modules(${library} REQUIRED IMPORTED_TARGET ${library})
endforeach()
pkg_check_modules(libcurl REQUIRED IMPORTED_TARGET libcurl>=7.85)

bsp_add_folder(io/base
  LIBRARIES fmt::fmt PkgConfig::libsodium PkgConfig::libxxhash Threads::Threads ${CMAKE_DL_LIBS})
bsp_add_folder(io/storage)
bsp_add_folder(io/storage/remote COLD
  LIBRARIES PkgConfig::libcurl PkgConfig::pugixml PkgConfig::simpleini nlohmann_json::nlohmann_json)
bsp_add_folder(io/net)
bsp_add_folder(io/uv LIBRARIES PkgConfig::libuv)

bsp_add_folder(io/table/columns LIBRARIES PkgConfig::hwy PkgConfig::libutf8proc)
bsp_add_folder(io/table/plan LIBRARIES nlohmann_json::nlohmann_json)
bsp_add_folder(io/table/source)
bsp_add_folder(io/table/text LIBRARIES BZip2::BZip2 PkgConfig::libisal PkgConfig::libzstd)
bsp_add_folder(io/table/csv)
bsp_add_folder(io/table/libsvm)
bsp_add_folder(io/table/edges)
bsp_add_folder(io/table/memory)
bsp_add_folder(io/table LIBRARIES bsp_io_table_text bsp_io_table_csv bsp_io_table_libsvm
  bsp_io_table_memory)

# S3 and HDFS, which are loaded with the first URL.
add_library(bsp_remote_storage MODULE $<TARGET_OBJECTS:bsp_io_storage_remote>)
target_link_libraries(bsp_remote_storage PRIVATE bsp_io_storage_remote)
target_link_options(bsp_remote_storage PRIVATE LINKER:--exclude-libs,ALL,--no-undefined)
set_target_properties(bsp_io_storage_remote PROPERTIES CXX_VISIBILITY_PRESET hidden)
set_target_properties(bsp_remote_storage PROPERTIES PREFIX "" OUTPUT_NAME remote-storage
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/bsp)
