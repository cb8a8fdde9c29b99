find_package(BZip2 REQUIRED)
pkg_check_modules(isal REQUIRED IMPORTED_TARGET libisal)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)

# A format is a file in formats/, and nothing else has to name it: see format.h.
file(GLOB formats CONFIGURE_DEPENDS formats/*.cc)
list(TRANSFORM formats REPLACE ".*/(.*)\\.cc" "FORMAT(\\1)" OUTPUT_VARIABLE format_list)
list(JOIN format_list "" format_list)
set_source_files_properties(format.cc PROPERTIES COMPILE_DEFINITIONS "BSP_FORMATS=${format_list}")

add_library(bsp_input STATIC ${formats}
  agree.cc agree_columns.cc agree_notations.cc categories.cc cells.cc codecs.cc column_orders.cc
  decimal_mark.cc decimals.cc decoded_text.cc decoder.cc delimited_parser.cc dictionary.cc files.cc
  first_row.cc flags.cc folder_columns.cc footers.cc format.cc formatted_numbers.cc header.cc
  header_files.cc ids.cc libsvm_parser.cc messages.cc model.cc moments.cc notes.cc number_column.cc
  packed_numbers.cc parser.cc partition_reader.cc plan.cc plan_dialect.cc plan_fields.cc
  plan_table.cc record_judge.cc sample.cc scan.cc sniff.cc splitter.cc table_builder.cc
  text_column.cc text_parser.cc text_window.cc time_parts.cc times.cc)
target_link_libraries(bsp_input
  PUBLIC bsp_storage bsp_input_proto
  PRIVATE BZip2::BZip2 PkgConfig::isal PkgConfig::zstd PkgConfig::utf8proc PkgConfig::hwy
    PkgConfig::xxhash nlohmann_json::nlohmann_json)
