# All that a plugin links: no libuv, no ZooKeeper.
add_library(bsp_api STATIC api/flags.cc api/json_text.cc api/part_file.cc api/schema.cc
  api/mail_uses.cc api/paged_vector.cc api/sparse_table.cc api/store.cc api/table.cc api/table_shard.cc)
# Rows, and the optimisers' square roots, then go a vector at a time.
set_source_files_properties(api/sparse_table.cc api/table_shard.cc PROPERTIES
  COMPILE_OPTIONS "-O3;-fno-math-errno;-ffp-contract=off")
target_sources(bsp_api PRIVATE api/graph/cells.cc api/graph/edge_list.cc api/graph/ids.cc
  api/graph/headers.cc api/graph/named_rows.cc api/graph/names.cc api/graph/other_formats.cc
  api/graph/stretches.cc api/graph/subgraph.cc)
add_library(bsp::api ALIAS bsp_api)
target_include_directories(bsp_api PUBLIC include PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_features(bsp_api PUBLIC cxx_std_20)
target_link_libraries(bsp_api PUBLIC nlohmann_json::nlohmann_json PRIVATE fmt::fmt-header-only)
include(bsp_add_app.cmake)

# A job as its events show it.
add_library(bsp_watch STATIC watch/findings.cc watch/job_view.cc watch/trials.cc watch/view_json.cc
  watch/words.cc)
target_include_directories(bsp_watch PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(bsp_watch PUBLIC nlohmann_json::nlohmann_json fmt::fmt)
target_compile_options(bsp_watch PRIVATE -O1)

# An app as the protocol sees it. The simulator runs this too.
add_library(bsp_job STATIC job/accountant.cc job/app_master.cc job/app_output.cc job/app_worker.cc job/bulk.cc
  job/collector.cc job/event_lines.cc
  job/loaded_app.cc job/mean_scorer.cc job/output_folder.cc job/partition_store.cc job/planning.cc job/plugin.cc
  job/remarks.cc job/shard_files.cc job/shard_store.cc job/staging.cc job/reading_record.cc
  job/saved_metrics.cc job/stored_model.cc
  job/checkpoint_folder.cc job/in_process.cc job/stored_parts.cc job/stores.cc job/row_sampler.cc
  job/stored_cache.cc
  job/job_changes.cc job/pager.cc job/released_checkpoint.cc)
target_sources(bsp_job PRIVATE sweep/answers.cc sweep/bench.cc sweep/conductor.cc sweep/course.cc
  sweep/loads.cc sweep/orders.cc sweep/plan.cc sweep/ranking.cc sweep/report.cc
  sweep/shared_site.cc sweep/sweep.cc sweep/trial_files.cc sweep/trial_master.cc sweep/trouble.cc)
target_link_libraries(bsp_job PUBLIC bsp_api bsp_input bsp_protocol bsp_store
  PRIVATE PkgConfig::hwy ${CMAKE_DL_LIBS})

add_library(bsp_driver STATIC driver.cc)
target_link_libraries(bsp_driver PUBLIC bsp_job)

# The same with all that it needs inside, for the tests of apps in other projects.
add_library(bsp_driver_shared SHARED $<TARGET_OBJECTS:bsp_driver>)
add_library(bsp::driver ALIAS bsp_driver_shared)
target_link_libraries(bsp_driver_shared PRIVATE bsp_job INTERFACE bsp::api)
target_link_options(bsp_driver_shared PRIVATE LINKER:--exclude-libs,ALL,--no-undefined)
set_target_properties(bsp_api bsp_driver_shared PROPERTIES
  ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set_target_properties(bsp_driver_shared PROPERTIES OUTPUT_NAME bsp_driver)

add_library(bsp_process STATIC process/address.cc process/event_log.cc process/process.cc
  process/crash_report.cc process/process_log.cc
  process/remote_segment.cc process/resources.cc process/span_log.cc process/steward_link.cc)
target_link_libraries(bsp_process PUBLIC bsp_job bsp_watch bsp_net bsp_zookeeper)
