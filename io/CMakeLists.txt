pkg_check_modules(libuv REQUIRED IMPORTED_TARGET libuv)
pkg_check_modules(sodium REQUIRED IMPORTED_TARGET libsodium)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

add_library(bsp_storage STATIC error.cc storage/any_storage.cc storage/descriptor.cc
  storage/disk_watch.cc storage/local_storage.cc storage/location.cc
  storage/nameless_file.cc storage/object_folders.cc storage/storage.cc)
target_include_directories(bsp_storage PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(bsp_storage PUBLIC fmt::fmt PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

add_library(bsp_io STATIC checksum.cc cipher.cc payload.cc secret.cc spill.cc stash.cc watchdog.cc)
target_link_libraries(bsp_io PUBLIC bsp_proto bsp_storage PRIVATE PkgConfig::sodium PkgConfig::xxhash)

add_library(bsp_net STATIC net/authentication.cc net/connection.cc net/framing.cc net/intake.cc
  net/lending.cc net/shared_file.cc net/shortcut.cc net/tcp_network.cc net/thread_pool.cc net/uv_loop.cc)
target_link_libraries(bsp_net PUBLIC bsp_io PkgConfig::libuv Threads::Threads)

add_subdirectory(storage/remote)
add_subdirectory(input)
