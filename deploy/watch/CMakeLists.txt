bsp_embed(dashboard/page_frame.h kPageFrame page/page.html)
bsp_embed(dashboard/page_style.h kPageStyle page/page.css)
bsp_embed(dashboard/page_script.h kPageScript page/elements.js page/update.js page/charts.js
  page/timeline.js page/verdict.js page/cards.js page/trials.js page/main.js)

add_library(bsp_dashboard STATIC chronicle.cc lanes.cc listen.cc metrics.cc page.cc trace_file.cc
  trial_curves.cc)
target_link_libraries(bsp_dashboard PUBLIC bsp_process)
target_compile_options(bsp_dashboard PRIVATE -O1)

# These build on the launcher, which builds on the above.
target_sources(bsp_launcher PRIVATE onlookers.cc)
target_sources(bsp-run PRIVATE ui.cc watched_job.cc ../cli/ui_command.cc)

pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)
add_library(bsp_web MODULE web_module.cc)
target_include_directories(bsp_web PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(bsp_web PRIVATE PkgConfig::httplib PkgConfig::prometheus Threads::Threads)
target_compile_options(bsp_web PRIVATE -O0)
target_link_options(bsp_web PRIVATE LINKER:--no-undefined)
set_target_properties(bsp_web PROPERTIES PREFIX "" OUTPUT_NAME web
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/bsp)
