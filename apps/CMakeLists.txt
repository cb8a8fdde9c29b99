set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/bsp)
pkg_check_modules(hwy_sort REQUIRED IMPORTED_TARGET libhwy-contrib)

# What all apps share, and what logreg and linreg share.
bsp_add_folder(apps/common LIBRARIES bsp::api fmt::fmt PkgConfig::hwy)
bsp_add_folder(apps/linear LIBRARIES bsp_apps_common)
# Each plugin takes its own copy of these, built as bsp_add_app builds.
foreach(library bsp_apps_common bsp_apps_linear)
  target_compile_options(${library} PRIVATE -O3 -ffp-contract=off)
  set_target_properties(${library} PROPERTIES
    CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
endforeach()
# The kernels keep vectors in arrays, which those of unknown length cannot be.
target_compile_definitions(bsp_apps_common PUBLIC
  "HWY_DISABLED_TARGETS=(HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV)")

add_custom_target(bsp_apps)

# bsp_bundle_app(NAME LIBRARY...): the plugin in the folder of that name.
function(bsp_bundle_app name)
  bsp_add_app(${name})
  bsp_compile_folder(${name} ${name})
  target_link_libraries(${name} PRIVATE ${ARGN})
  add_dependencies(bsp_apps ${name})
endfunction()

bsp_bundle_app(allreduce fmt::fmt)
bsp_bundle_app(fm bsp_apps_common)
bsp_bundle_app(gbdt bsp_apps_common PkgConfig::hwy_sort)
bsp_bundle_app(kmeans bsp_apps_common)
bsp_bundle_app(linreg bsp_apps_linear)
bsp_bundle_app(logreg bsp_apps_linear)
bsp_bundle_app(mlp bsp_apps_common)
bsp_bundle_app(predict bsp_apps_common)
bsp_bundle_app(stats bsp_apps_common)

foreach(name pagerank components sssp)
  bsp_add_app(${name} graphs/${name}.cc)
  add_dependencies(bsp_apps ${name})
endforeach()
