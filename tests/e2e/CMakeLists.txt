# The plugins that the end-to-end and chaos suites run.
bsp_add_app(puppet plugins/puppet.cc plugins/cues.cc)
bsp_add_app(courtiers plugins/courtiers.cc plugins/cues.cc)
bsp_add_app(table_probe plugins/table_probe.cc)
bsp_add_app(witness plugins/witness.cc plugins/cues.cc)
bsp_add_app(wrong_abi plugins/wrong_abi.cc)
bsp_add_app(no_app plugins/no_app.cc)
set_target_properties(table_probe puppet courtiers witness wrong_abi no_app PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

foreach(build counter counter_grown counter_changed)
  bsp_add_app(${build} plugins/counter.cc plugins/cues.cc)
  set_target_properties(${build} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endforeach()
set_source_files_properties(plugins/counter.cc PROPERTIES
  COMPILE_DEFINITIONS "$<TARGET_PROPERTY:VARIANT>")
set_target_properties(counter_grown PROPERTIES VARIANT GROWN)
set_target_properties(counter_changed PROPERTIES VARIANT CHANGED)
