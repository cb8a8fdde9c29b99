# What is installed, and the packages. The build folder has the same bin/, lib/ and include/, so
# that find_package(bsp) and `--on yarn` work from either.
include(CMakePackageConfigHelpers)

# Appends to `modules` all that bsp-run may load from that folder of the source, or one below it.
function(bsp_find_modules folder)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  foreach(target ${targets})
    get_target_property(type ${target} TYPE)
    if(type STREQUAL MODULE_LIBRARY)
      list(APPEND modules ${target})
    endif()
  endforeach()
  get_directory_property(folders DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(below ${folders})
    bsp_find_modules(${below})
  endforeach()
  set(modules ${modules} PARENT_SCOPE)
endfunction()

set(modules bsp_web)
bsp_find_modules(${PROJECT_SOURCE_DIR}/io)
bsp_find_modules(${PROJECT_SOURCE_DIR}/apps)
add_custom_target(bsp_tree)
add_dependencies(bsp_tree bsp-run bsp_api bsp_driver ${modules})

# A test program finds the tarball's libraries through the driver. The older kind of search path
# holds for the libraries of those libraries too.
set_target_properties(bsp_driver PROPERTIES INSTALL_RPATH "$ORIGIN;$ORIGIN/carried")
target_link_options(bsp_driver PRIVATE LINKER:--disable-new-dtags)

install(TARGETS bsp-run DESTINATION bin)
install(TARGETS bsp_api bsp_driver DESTINATION lib)
install(TARGETS ${modules} DESTINATION lib/bsp)

# A plugin hands bsp-run JSON values, so it needs the very headers that bsp-run was built with.
find_path(NLOHMANN_JSON_HEADERS nlohmann/json.hpp REQUIRED
  HINTS ${nlohmann_json_DIR}/../../../include)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include/bsp-json)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/runtime/include/bsp ${PROJECT_BINARY_DIR}/include/bsp SYMBOLIC)
file(CREATE_LINK ${NLOHMANN_JSON_HEADERS}/nlohmann ${PROJECT_BINARY_DIR}/include/bsp-json/nlohmann
  SYMBOLIC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/runtime/include/bsp DESTINATION include)
install(DIRECTORY ${NLOHMANN_JSON_HEADERS}/nlohmann DESTINATION include/bsp-json)

set(lib ${PROJECT_BINARY_DIR}/lib)
configure_file(bspConfig.cmake ${lib}/cmake/bsp/bspConfig.cmake COPYONLY)
configure_file(${PROJECT_SOURCE_DIR}/runtime/bsp_add_app.cmake ${lib}/cmake/bsp/bsp_add_app.cmake
  COPYONLY)
write_basic_package_version_file(${lib}/cmake/bsp/bspConfigVersion.cmake
  COMPATIBILITY SameMinorVersion)
configure_file(bundle ${lib}/bsp-run/bundle COPYONLY)
configure_file(start ${lib}/bsp-run/start COPYONLY)
configure_file(../yarn/in-yarn ${lib}/bsp-run/in-yarn COPYONLY)
install(DIRECTORY ${lib}/cmake ${lib}/bsp-run DESTINATION lib USE_SOURCE_PERMISSIONS)

install(FILES ../cli/shells/bsp-run.bash DESTINATION share/bash-completion/completions RENAME bsp-run)
install(FILES ../cli/shells/bsp-run.fish DESTINATION share/fish/vendor_completions.d)
# Debian's zsh looks in the first under /usr, and every zsh in the second under /usr/local.
foreach(folder vendor-completions site-functions)
  install(FILES ../cli/shells/bsp-run.zsh DESTINATION share/zsh/${folder} RENAME _bsp-run)
endforeach()

install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md
  DESTINATION share/doc/bsp-run)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION share/doc/bsp-run)
install(DIRECTORY ../hosts ../kubernetes ../yarn DESTINATION share/bsp-run USE_SOURCE_PERMISSIONS
  FILES_MATCHING PATTERN *.yaml PATTERN *.json PATTERN on-hosts)

if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()
set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_NAME bsp-run)
set(CPACK_PACKAGE_CONTACT "The bsp-run project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Iterative jobs that survive the death of any process")
set(CPACK_PACKAGE_DESCRIPTION "bsp-run runs model training and clustering as bulk-synchronous
supersteps, on one machine, Kubernetes or YARN. This package has the command,
its apps, and the headers and CMake files with which to write others.")
set(CPACK_PACKAGE_FILE_NAME bsp-run-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/before_packing.cmake)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS
  "default-jre-headless | java11-runtime-headless, libzookeeper-java, libslf4j-java")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "cmake, g++")
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
