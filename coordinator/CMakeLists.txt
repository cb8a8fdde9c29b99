find_library(ZOOKEEPER_LIBRARY zookeeper_mt REQUIRED)

# The protocol links neither libuv nor ZooKeeper, so that the simulator runs all of it.
add_library(bsp_protocol STATIC
  protocol/barrier.cc protocol/barrier_dispatch.cc protocol/courier.cc protocol/fan_in.cc
  protocol/fan_out.cc protocol/freight.cc protocol/leader.cc protocol/outbox.cc protocol/partition_set.cc
  protocol/placement.cc protocol/stragglers.cc protocol/suspects.cc protocol/worker.cc
  protocol/barrier_report.cc protocol/meter.cc protocol/status_event.cc protocol/timesheet.cc
  protocol/worker_tasks.cc protocol/barrier_pins.cc protocol/checkpoints.cc
  protocol/leader_commits.cc protocol/leader_shards.cc protocol/mailroom.cc protocol/worker_shards.cc
  control/blob.cc control/election.cc control/fence.cc control/ledger.cc control/master_node.cc
  control/publishing.cc control/roster.cc control/run_admin.cc control/session.cc
  control/stepper.cc control/task.cc control/term.cc control/worker_lane.cc control/worker_node.cc
  control/monitor.cc control/term_ending.cc control/term_vigil.cc control/znodes.cc)
target_link_libraries(bsp_protocol PUBLIC bsp_io)

add_library(bsp_store STATIC store/gauge.cc store/key_table.cc store/layout.cc store/memory_store.cc
  store/reads.cc store/rules.cc store/transaction.cc store/writer.cc store/zookeeper_store.cc)
target_link_libraries(bsp_store PUBLIC bsp_protocol bsp_store_proto)

add_library(bsp_zookeeper STATIC zookeeper/client.cc)
target_compile_definitions(bsp_zookeeper PRIVATE THREADED)
target_link_libraries(bsp_zookeeper PUBLIC bsp_protocol PRIVATE ${ZOOKEEPER_LIBRARY})

add_library(bsp_scheduling STATIC pool/prober.cc pool/slot_queue.cc)
target_include_directories(bsp_scheduling PUBLIC ${PROJECT_SOURCE_DIR})
