pkg_check_modules(hwy_sort REQUIRED IMPORTED_TARGET libhwy-contrib)

bsp_add_app(gbdt
  binned_rows.cc binning.cc booster.cc class_histograms.cc class_leaves.cc class_splits.cc cuts.cc
  divide.cc gbdt.cc grower.cc histograms.cc link.cc model_file.cc node_sums.cc options.cc problem.cc
  quantiser.cc rows.cc shard.cc splits.cc survey.cc walker.cc xgboost.cc)
target_link_libraries(gbdt PRIVATE bsp_numerics PkgConfig::hwy_sort)
