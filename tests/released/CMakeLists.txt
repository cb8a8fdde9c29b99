# The example plugins as they were released, against today's headers.
foreach(name mean mixture distinct pi sparse_fit influence)
  bsp_add_app(released_${name} 0.1.0/example/${name}.cc)
  set_target_properties(released_${name} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endforeach()
