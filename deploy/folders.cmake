# How a folder of the source becomes a target.

# bsp_compile_folder(TARGET FOLDER): gives TARGET every source in FOLDER. With BSP_UNITY they are
# compiled as one, so that headers are read and templates instantiated once. Names that are private
# to a file must therefore differ within a folder.
function(bsp_compile_folder target folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cc)
  target_sources(${target} PRIVATE ${sources})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${BSP_UNITY} UNITY_BUILD_BATCH_SIZE 0)
  # The compiler takes each of the joined sources for a header.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  foreach(source ${sources})
    # Highway compiles a file of kernels once for each instruction set, by including it again.
    file(STRINGS ${source} kernels REGEX "define HWY_TARGET_INCLUDE")
    if(kernels)
      set_source_files_properties(${source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
    endif()
  endforeach()
endfunction()

# bsp_add_folder(FOLDER [COLD] [LIBRARIES library...]): the static library of a folder. That of
# io/net is named bsp_io_net.
#
# COLD says that nothing in it is on the path of a step. It is then optimised lightly, which halves
# the time to compile it. With no optimisation at all, the linker could pick its slow copies of
# inline functions for everybody.
function(bsp_add_folder folder)
  cmake_parse_arguments(ARG "COLD" "" "LIBRARIES" ${ARGN})
  string(MAKE_C_IDENTIFIER bsp_${folder} target)
  add_library(${target} STATIC)
  bsp_compile_folder(${target} ${PROJECT_SOURCE_DIR}/${folder})
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${target} PUBLIC ${ARG_LIBRARIES})
  if(ARG_COLD)
    target_compile_options(${target} PRIVATE -O1)
  endif()
  set_property(GLOBAL APPEND PROPERTY BSP_FOLDERS ${folder})
endfunction()

# Links each folder to those whose headers it includes.
function(bsp_link_folders)
  get_property(folders GLOBAL PROPERTY BSP_FOLDERS)
  list(FILTER folders EXCLUDE REGEX "^apps/")
  foreach(folder ${folders})
    string(MAKE_C_IDENTIFIER bsp_${folder} target)
    file(GLOB files ${PROJECT_SOURCE_DIR}/${folder}/*.cc ${PROJECT_SOURCE_DIR}/${folder}/*.h)
    set(used)
    foreach(file ${files})
      file(STRINGS ${file} lines REGEX "^#include [\"<](bsp|proto|io|coordinator|runtime|deploy)/")
      list(TRANSFORM lines REPLACE "^#include .(.*)/[^/]*[\">].*" "bsp_\\1")
      list(APPEND used ${lines})
    endforeach()
    list(TRANSFORM used REPLACE "/" "_")
    list(TRANSFORM used REPLACE "^bsp_(bsp|runtime_sdk).*" "bsp_api")
    list(REMOVE_DUPLICATES used)
    list(REMOVE_ITEM used ${target})
    list(SORT used)
    foreach(other ${used})
      if(TARGET ${other})
        target_link_libraries(${target} PUBLIC ${other})
      endif()
    endforeach()
  endforeach()
endfunction()
