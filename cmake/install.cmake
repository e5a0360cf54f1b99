# The installed tree and its packages. Its parts find each other by relative paths, so it can be
# moved; src/system/location.c knows the same layout.

include(CMakePackageConfigHelpers)
set(home ${CMAKE_INSTALL_LIBDIR}/gtrun)

# Installs a target that finds libgtrun from where it lies, and other libraries where they are now.
function(gt_install target folder)
  file(RELATIVE_PATH to_library /${folder} /${CMAKE_INSTALL_LIBDIR})
  set_target_properties(${target} PROPERTIES INSTALL_RPATH "$ORIGIN/${to_library}"
                                             INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS ${target} DESTINATION ${folder})
endfunction()

# Installs a relative symbolic link. Both paths are from the prefix.
function(gt_install_link link original)
  cmake_path(GET link PARENT_PATH folder)
  file(RELATIVE_PATH relative /${folder} /${original})
  file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/install/${folder})
  file(CREATE_LINK ${relative} ${CMAKE_BINARY_DIR}/install/${link} SYMBOLIC)
  install(FILES ${CMAKE_BINARY_DIR}/install/${link} DESTINATION ${folder})
endfunction()

# Writes the pkg-config files into a folder from which the library and headers are at these paths.
function(gt_write_pkg_config folder pc_library pc_include)
  list(JOIN LUA_LIBRARIES " " pc_host_libraries)
  string(APPEND pc_host_libraries " ${sanitizers}")
  foreach(name gtrun gtrun-host)
    configure_file(cmake/${name}.pc.in ${folder}/${name}.pc @ONLY)
  endforeach()
endfunction()

gt_install(library ${CMAKE_INSTALL_LIBDIR})
gt_install(gtrun ${CMAKE_INSTALL_BINDIR})
if(GT_INSTALL_TH)
  gt_install_link(${CMAKE_INSTALL_BINDIR}/th ${CMAKE_INSTALL_BINDIR}/gtrun)
endif()
if(TARGET gtrun_cuda)
  gt_install(gtrun_cuda ${home})
endif()
get_property(modules GLOBAL PROPERTY GT_MODULES)
foreach(module ${modules})
  gt_install(${module} ${home}/modules/gtrun/native)
endforeach()
gt_install_link(${home}/modules/gtrun/core.so ${CMAKE_INSTALL_LIBDIR}/libgtrun.so.${abi_version})

# Fetched wheels lie in the build folder, which an installation must outlive, so it gets a copy.
if(TARGET gtrun_cuda AND cuda_place STREQUAL cuda_fetched)
  install(DIRECTORY ${cuda_fetched} DESTINATION ${home} REGEX "/include$|\\.(a|py)$" EXCLUDE)
  file(GLOB folders RELATIVE ${CMAKE_BINARY_DIR} ${cuda_fetched}/nvidia/*/lib)
  foreach(folder ${folders})
    set_property(TARGET gtrun_cuda APPEND PROPERTY INSTALL_RPATH "$ORIGIN/${folder}")
    if(TARGET module_nccl)
      set_property(TARGET module_nccl APPEND PROPERTY INSTALL_RPATH "$ORIGIN/../../../${folder}")
    endif()
  endforeach()
endif()

install(DIRECTORY lua DESTINATION ${home})
install(DIRECTORY ${CMAKE_BINARY_DIR}/torch DESTINATION ${home} USE_SOURCE_PERMISSIONS
        PATTERN th EXCLUDE)
gt_install_link(${home}/torch/bin/th ${CMAKE_INSTALL_BINDIR}/gtrun)
install(DIRECTORY src/include/gtrun DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY docs examples DESTINATION ${CMAKE_INSTALL_DOCDIR}
        REGEX "\\.(so|t7|1)$|/examples/.*/build$" EXCLUDE)
install(FILES README.md CHANGELOG.md CONTRIBUTING.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES docs/gtrun.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)

gt_write_pkg_config(. . include)
gt_write_pkg_config(install .. ../${library_to_include})
install(FILES ${CMAKE_BINARY_DIR}/install/gtrun.pc ${CMAKE_BINARY_DIR}/install/gtrun-host.pc
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/gtrun)
configure_package_config_file(
  cmake/gtrunConfig.cmake.in install/gtrunConfig.cmake INSTALL_DESTINATION ${package_folder}
  PATH_VARS CMAKE_INSTALL_LIBDIR CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file(install/gtrunConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${CMAKE_BINARY_DIR}/install/gtrunConfig.cmake
              ${CMAKE_BINARY_DIR}/install/gtrunConfigVersion.cmake DESTINATION ${package_folder})

# LuaRocks deploys only what is in a rock's lua and bin folders, so those get short files that lead
# into the tree. cjson stays the rock of that name until a script has loaded gtrun.
if(GT_ROCK)
  file(GLOB packages RELATIVE ${CMAKE_SOURCE_DIR}/lua lua/*)
  list(TRANSFORM packages REPLACE "\\.lua$" "")
  list(REMOVE_ITEM packages cjson lua-utf8)
  configure_file(cmake/rock_package.lua.in install/rock_package.lua @ONLY)
  foreach(package ${packages})
    install(FILES ${CMAKE_BINARY_DIR}/install/rock_package.lua DESTINATION ${GT_ROCK}/lua
            RENAME ${package}.lua)
  endforeach()
  file(WRITE ${CMAKE_BINARY_DIR}/install/gtrun
       "#!/bin/sh\nexec '${CMAKE_INSTALL_FULL_BINDIR}/gtrun' \"$@\"\n")
  install(PROGRAMS ${CMAKE_BINARY_DIR}/install/gtrun DESTINATION ${GT_ROCK}/bin)
endif()

set(CPACK_GENERATOR TGZ)
find_program(GT_SHLIBDEPS dpkg-shlibdeps)
if(GT_SHLIBDEPS)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_CONTACT "The gtrun project" CACHE STRING "The packages' maintainer")
set(CPACK_PACKAGE_VENDOR gtrun)
set(CPACK_PACKAGE_FILE_NAME gtrun-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DESCRIPTION "gtrun hosts Lua 5.4 with torch, nn, optim, cutorch and cudnn, and\n\
trains on the CPU or on NVIDIA GPUs.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libopenblas0-openmp, lua-cjson, lua-filesystem, lua-lpeg, lua-penlight")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "gcc | c-compiler, libc6-dev, liblua5.4-dev, libreadline8, pkg-config")
set(CPACK_GT_BUILD ${CMAKE_BINARY_DIR})
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_SOURCE_DIR}/cmake/debian.cmake)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "dataset-fashion-mnist, lua5.4")
include(CPack)
