find_package(Protobuf REQUIRED)

function(bsp_add_proto target)
  set(sources)
  foreach(name ${ARGN})
    set(stem ${PROJECT_BINARY_DIR}/generated/proto/${name}.pb)
    add_custom_command(OUTPUT ${stem}.cc ${stem}.h
      COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR} --cpp_out ${PROJECT_BINARY_DIR}/generated
              ${CMAKE_CURRENT_SOURCE_DIR}/${name}.proto
      DEPENDS ${name}.proto)
    list(APPEND sources ${stem}.cc)
  endforeach()
  add_library(${target} STATIC ${sources})
  target_include_directories(${target} SYSTEM PUBLIC ${PROJECT_BINARY_DIR}/generated)
  # The full library, although the messages are lite: a plugin may bring messages that need it.
  target_link_libraries(${target} PUBLIC protobuf::libprotobuf)
endfunction()

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/generated)
bsp_add_proto(bsp_store_proto store)
bsp_add_proto(bsp_input_proto input survey)
bsp_add_proto(bsp_proto stored wire)
bsp_add_proto(bsp_pool_proto pool)
