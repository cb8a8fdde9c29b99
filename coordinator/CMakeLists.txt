find_library(ZOOKEEPER_LIBRARY zookeeper_mt REQUIRED)

bsp_add_folder(coordinator/events LIBRARIES nlohmann_json::nlohmann_json)

bsp_add_folder(coordinator/protocol)
bsp_add_folder(coordinator/protocol/transfer)
bsp_add_folder(coordinator/protocol/stateful)
bsp_add_folder(coordinator/protocol/worker)
bsp_add_folder(coordinator/protocol/leader)

bsp_add_folder(coordinator/control)
bsp_add_folder(coordinator/zookeeper LIBRARIES ${ZOOKEEPER_LIBRARY})
target_compile_definitions(bsp_coordinator_zookeeper PRIVATE THREADED)
bsp_add_folder(coordinator/store)

bsp_add_folder(coordinator/pool)
