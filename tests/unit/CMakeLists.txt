bsp_add_test(unit
  SOURCES adapter_test.cc api_test.cc dropped_writes_test.cc instruction_set_test.cc
    keeper_contract_test.cc net_test.cc outbox_test.cc protocol_test.cc runtime_test.cc
    watch_test.cc
  LIBRARIES bsp_launcher bsp_models PkgConfig::hwy)
