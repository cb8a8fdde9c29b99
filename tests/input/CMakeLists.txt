find_package(BZip2 REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)

bsp_add_test(input
  SOURCES cells_test.cc doubts_test.cc exports_test.cc files_test.cc
          forms_test.cc harness.cc memory_test.cc model_test.cc property_test.cc
          shared_data_test.cc
  LIBRARIES bsp_io_table BZip2::BZip2 ZLIB::ZLIB PkgConfig::zstd PkgConfig::hwy
            nlohmann_json::nlohmann_json)

# Only clang has libFuzzer: see `tests/run fuzz`.
if(BSP_SANITIZE MATCHES fuzzer)
  add_executable(input_fuzzer fuzzer.cc harness.cc)
  target_link_libraries(input_fuzzer PRIVATE bsp_io_table GTest::gmock)
  target_link_options(input_fuzzer PRIVATE -fsanitize=fuzzer)
endif()
