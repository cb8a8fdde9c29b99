bsp_add_test(job SOURCES job_test.cc supervisor_test.cc LIBRARIES bsp_deploy_backends_local)
add_dependencies(job_test bsp-run allreduce)
