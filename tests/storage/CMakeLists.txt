bsp_add_test(remote SOURCES remote_test.cc LIBRARIES bsp_io_storage_remote)
