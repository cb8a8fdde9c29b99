# bsp_add_app(NAME SOURCE...): builds the plugin libNAME.so, as the target NAME.
function(bsp_add_app name)
  add_library(${name} MODULE ${ARGN})
  target_link_libraries(${name} PRIVATE bsp::api)
  # Fused multiply-adds round differently, so the compiler must not choose where they go.
  target_compile_options(${name} PRIVATE -O3 -ffp-contract=off)
  target_link_options(${name} PRIVATE LINKER:--no-undefined)
  set_target_properties(${name} PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
endfunction()
