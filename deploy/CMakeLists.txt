find_package(CLI11 REQUIRED)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)

# bsp_embed(HEADER NAME FILE...): a generated header in which the string NAME holds the files' text.
function(bsp_embed header name)
  set(text)
  foreach(file ${ARGN})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
    file(READ ${file} part)
    string(APPEND text "${part}")
  endforeach()
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/deploy/${header} @ONLY CONTENT [[
#pragma once
namespace bsp::deploy {
inline constexpr char @name@[] = R"embedded(@text@)embedded";
}
]])
endfunction()

bsp_add_folder(deploy/process COLD)
bsp_add_folder(deploy/console COLD)
bsp_add_folder(deploy/job COLD)

bsp_add_folder(deploy/backends/local COLD)
bsp_add_folder(deploy/backends/cluster COLD)
bsp_add_folder(deploy/backends/kubernetes COLD)
bsp_add_folder(deploy/backends/yarn COLD)
bsp_add_folder(deploy/backends/pool COLD)
bsp_add_folder(deploy/backends COLD)

bsp_add_folder(deploy/watch/terminal COLD)
bsp_add_folder(deploy/watch/page COLD)
bsp_add_folder(deploy/watch/web COLD)
bsp_add_folder(deploy/watch/exporters COLD)
bsp_add_folder(deploy/watch/ui COLD)

bsp_add_folder(deploy/cli COLD LIBRARIES CLI11::CLI11)
target_compile_definitions(bsp_deploy_cli PRIVATE BSP_VERSION="${PROJECT_VERSION}")
add_executable(bsp-run $<TARGET_OBJECTS:bsp_deploy_cli>)
target_link_libraries(bsp-run PRIVATE bsp_deploy_cli)
add_dependencies(bsp-run bsp_remote_storage bsp_web)

# The HTTP server, which is loaded only by the commands that serve.
add_library(bsp_web MODULE)
bsp_compile_folder(bsp_web watch/web/module)
target_link_libraries(bsp_web PRIVATE PkgConfig::httplib PkgConfig::prometheus Threads::Threads)
target_compile_options(bsp_web PRIVATE -O0)
target_link_options(bsp_web PRIVATE LINKER:--no-undefined)
set_target_properties(bsp_web PROPERTIES PREFIX "" OUTPUT_NAME web
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/bsp)

# These are compiled in, so that the program needs no file beside it.
bsp_embed(cli/bash_script.h kBashScript cli/shells/bsp-run.bash)
bsp_embed(cli/fish_script.h kFishScript cli/shells/bsp-run.fish)
bsp_embed(cli/zsh_script.h kZshScript cli/shells/bsp-run.zsh)
bsp_embed(cli/project_template.h kProjectTemplate cli/template/CMakeLists.txt.in)
bsp_embed(cli/app_template.h kAppTemplate cli/template/app.cc.in)
bsp_embed(cli/test_template.h kTestTemplate cli/template/test.cc.in)
set(scripts elements update charts timeline verdict cards trials main)
list(TRANSFORM scripts REPLACE ".+" "watch/page/assets/\\0.js")
bsp_embed(watch/page/frame.h kPageFrame watch/page/assets/page.html)
bsp_embed(watch/page/style.h kPageStyle watch/page/assets/page.css)
bsp_embed(watch/page/script.h kPageScript ${scripts})

add_subdirectory(package)
