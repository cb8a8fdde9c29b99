find_package(Protobuf REQUIRED)

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/generated)
file(GLOB definitions CONFIGURE_DEPENDS *.proto)
add_library(bsp_proto STATIC)
foreach(definition ${definitions})
  get_filename_component(name ${definition} NAME_WE)
  set(stem ${PROJECT_BINARY_DIR}/generated/proto/${name}.pb)
  add_custom_command(OUTPUT ${stem}.cc ${stem}.h
    COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR} --cpp_out ${PROJECT_BINARY_DIR}/generated
            ${definition}
    DEPENDS ${definition})
  target_sources(bsp_proto PRIVATE ${stem}.cc)
endforeach()
target_include_directories(bsp_proto SYSTEM PUBLIC ${PROJECT_BINARY_DIR}/generated)
# The full library, although the messages are lite: a plugin may bring messages that need it.
target_link_libraries(bsp_proto PUBLIC protobuf::libprotobuf)
set_target_properties(bsp_proto PROPERTIES UNITY_BUILD ${BSP_UNITY} UNITY_BUILD_BATCH_SIZE 0)
