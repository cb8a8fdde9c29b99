find_package(BZip2 REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)

add_library(bsp_input STATIC
  agree.cc agree_columns.cc cells.cc codecs.cc column_builder.cc decoder.cc delimited_parser.cc
  dictionary.cc files.cc flags.cc header.cc libsvm_parser.cc lines_parser.cc messages.cc moments.cc
  parser.cc partition_reader.cc plan.cc plan_fields.cc plan_table.cc sample.cc scan.cc sniff.cc
  splitter.cc text_window.cc)
target_link_libraries(bsp_input
  PUBLIC bsp_storage bsp_input_proto
  PRIVATE BZip2::BZip2 ZLIB::ZLIB PkgConfig::zstd PkgConfig::hwy)
