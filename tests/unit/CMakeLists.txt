bsp_add_test(unit
  SOURCES adapter_test.cc api_test.cc dropped_writes_test.cc instruction_set_test.cc
    zookeeper_contract_test.cc net_test.cc result_buffer_test.cc protocol_test.cc runtime_test.cc
    watch_test.cc
  LIBRARIES bsp_deploy_backends_local bsp_deploy_watch_terminal bsp_models PkgConfig::hwy)

# A program of its own, so that it is quick to build under ThreadSanitizer.
bsp_add_test(frame_queue SOURCES frame_queue_test.cc LIBRARIES bsp_io_base)
