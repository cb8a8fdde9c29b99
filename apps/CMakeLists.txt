set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/bsp)
include_directories(${PROJECT_SOURCE_DIR})
link_libraries(fmt::fmt)

# Each plugin takes its own copy of these, built as bsp_add_app builds.
function(bsp_add_app_library name)
  add_library(${name} STATIC ${ARGN})
  target_compile_options(${name} PRIVATE -O3 -ffp-contract=off)
  set_target_properties(${name} PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
endfunction()

# What all apps share.
bsp_add_app_library(bsp_numerics
  common/encoding.cc common/heavy_rows.cc common/label_sums.cc common/labels.cc common/matrix.cc
  common/metrics.cc common/objective.cc common/ranking.cc common/training.cc
  common/used_features.cc)
target_link_libraries(bsp_numerics PUBLIC bsp::api PkgConfig::hwy)
# The kernels keep vectors in arrays, which those of unknown length cannot be.
target_compile_definitions(bsp_numerics PUBLIC
  "HWY_DISABLED_TARGETS=(HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV)")

# What logreg and linreg share.
bsp_add_app_library(bsp_linear
  linear/census.cc linear/cholesky.cc linear/class_kernels.cc linear/conjugate_gradients.cc
  linear/features.cc linear/kernels.cc linear/lasso.cc linear/loss.cc linear/model.cc
  linear/newton.cc linear/preconditioner.cc linear/trainer.cc linear/warm_start.cc)
target_link_libraries(bsp_linear PUBLIC bsp_numerics)

bsp_add_app(allreduce allreduce/allreduce.cc)
bsp_add_app(stats stats/stats.cc stats/moments.cc)
target_link_libraries(stats PRIVATE bsp_numerics)
bsp_add_app(logreg logreg/logreg.cc)
target_link_libraries(logreg PRIVATE bsp_linear)
bsp_add_app(linreg linreg/linreg.cc linreg/design.cc linreg/least_squares.cc
  linreg/normal_solver.cc linreg/triangle.cc)
target_link_libraries(linreg PRIVATE bsp_linear)
bsp_add_app(predict predict/predict.cc)
target_link_libraries(predict PRIVATE bsp_numerics)
bsp_add_app(kmeans
  kmeans/kmeans.cc kmeans/centers.cc kmeans/means.cc kmeans/model.cc kmeans/nearest.cc
  kmeans/points.cc kmeans/rows.cc kmeans/run.cc kmeans/seeding.cc)
target_link_libraries(kmeans PRIVATE bsp_numerics)
bsp_add_app(mlp
  mlp/mlp.cc mlp/batches.cc mlp/elementwise.cc mlp/examples.cc mlp/inputs.cc mlp/learning.cc
  mlp/model.cc mlp/network.cc mlp/optimizer.cc mlp/options.cc mlp/outliers.cc mlp/progress.cc)
target_link_libraries(mlp PRIVATE bsp_numerics)
bsp_add_app(fm fm/fm.cc fm/course.cc fm/features.cc fm/machine.cc fm/model.cc fm/options.cc)
target_link_libraries(fm PRIVATE bsp_numerics)

foreach(app pagerank components sssp)
  bsp_add_app(${app} graphs/${app}.cc)
endforeach()

add_subdirectory(gbdt)

add_custom_target(bsp_apps DEPENDS fm gbdt allreduce predict stats logreg linreg kmeans mlp
  pagerank components sssp)
