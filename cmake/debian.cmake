# CPack reads this before it makes each package. Its own scan would make the .deb depend on every
# library that any part links. Here only the program's and the runtime's are dependencies: those of
# the modules and of the CUDA back end, which are loaded on demand, are recommended.

if(NOT CPACK_GENERATOR STREQUAL "DEB")
  return()
endif()

set(build ${CPACK_GT_BUILD})
file(GLOB optional ${build}/libgtrun_cuda.so ${build}/modules/gtrun/native/*.so)
file(WRITE ${build}/install/debian/control "") # dpkg-shlibdeps runs only beside one
execute_process(
  COMMAND dpkg-shlibdeps -O --ignore-missing-info --warnings=0 -l${build}
          -dDepends ${build}/gtrun ${build}/libgtrun.so -dRecommends ${optional}
  WORKING_DIRECTORY ${build}/install OUTPUT_VARIABLE fields ERROR_VARIABLE remarks RESULT_VARIABLE failed)
if(failed) # otherwise its remarks are only that these files lie outside a package
  message(FATAL_ERROR "dpkg-shlibdeps failed: ${remarks}")
endif()
foreach(field Depends Recommends)
  string(TOUPPER ${field} name)
  if(fields MATCHES "shlibs:${field}=([^\n]+)")
    string(APPEND CPACK_DEBIAN_PACKAGE_${name} ", ${CMAKE_MATCH_1}")
  endif()
endforeach()
