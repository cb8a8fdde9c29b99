add_executable(transcript counting_app.cc transcript.cc)
target_link_libraries(transcript PRIVATE bsp_coordinator_protocol_leader bsp_coordinator_protocol_worker)
target_compile_options(transcript PRIVATE -O0)
set_target_properties(transcript PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

file(GLOB transcripts CONFIGURE_DEPENDS *.txt)
list(FILTER transcripts EXCLUDE REGEX "CMakeLists")
add_test(NAME protocol COMMAND transcript ${transcripts})
