cmake_minimum_required(VERSION 3.20)
file(STRINGS src/include/gtrun/gtrun.h version REGEX "define GTRUN_VERSION ")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(gtrun VERSION ${version} LANGUAGES C
        DESCRIPTION "Trains neural networks from Lua, on NVIDIA GPUs or the CPU")
set(abi_version 0)

option(GT_CUDA "Build the CUDA back end where a toolkit and cuDNN are found" ON)
option(GT_WERROR "Treat warnings as errors" OFF)
option(GT_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(GT_SPECS "Build the C parts of the specs and of the examples" ON)
option(GT_INSTALL_TH "Install th as another name for gtrun" OFF)
set(GT_ROCK "" CACHE PATH "The folder of the rock that LuaRocks is building")

set(CMAKE_INSTALL_LIBDIR lib CACHE STRING "The libraries' folder, from the prefix")
include(GNUInstallDirs)
foreach(folder BINDIR LIBDIR INCLUDEDIR)
  if(IS_ABSOLUTE ${CMAKE_INSTALL_${folder}})
    message(FATAL_ERROR "CMAKE_INSTALL_${folder} must be relative to the prefix")
  endif()
endforeach()
file(RELATIVE_PATH library_to_include /${CMAKE_INSTALL_LIBDIR} /${CMAKE_INSTALL_INCLUDEDIR})

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O2 -g1")
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

add_compile_definitions(_GNU_SOURCE)
# Integer tensors wrap, and nothing reads errno or floating-point flags after maths. Structs are
# often initialised in part, on purpose.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-missing-braces -fwrapv -fno-math-errno
                    -fno-trapping-math -fno-semantic-interposition)
if(GT_WERROR)
  add_compile_options(-Werror)
endif()
if(GT_SANITIZE)
  set(CMAKE_C_FLAGS_RELEASE "-O1 -g1 -fno-omit-frame-pointer")
  set(sanitizers -fsanitize=address,undefined)
  add_compile_options(${sanitizers} -fno-sanitize-recover=all)
  add_link_options(${sanitizers})
endif()

find_package(Lua 5.4 EXACT REQUIRED)
find_package(OpenMP REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
set(openblas_folders openblas-openmp ${CMAKE_LIBRARY_ARCHITECTURE}/openblas-openmp openblas)
find_library(OPENBLAS_LIBRARY openblas PATH_SUFFIXES ${openblas_folders} REQUIRED)
find_path(OPENBLAS_INCLUDE_DIR cblas.h PATH_SUFFIXES ${openblas_folders} REQUIRED)

include_directories(src src/include .)
include_directories(SYSTEM ${LUA_INCLUDE_DIR})

# The library leaves Lua's symbols to its host, which must have only one Lua.
file(GLOB library_sources CONFIGURE_DEPENDS src/core/*.c src/cpu/*.c src/host/*.c src/plan/*.c src/queue/*.c
     src/system/*.c src/runtime/*.c src/door/*.c src/ops/*.c
     src/io/*.c src/bind/*.c)
add_library(library SHARED ${library_sources})
set_target_properties(library PROPERTIES OUTPUT_NAME gtrun SOVERSION ${abi_version})
target_include_directories(library SYSTEM PRIVATE ${OPENBLAS_INCLUDE_DIR})
target_link_libraries(library PRIVATE ${OPENBLAS_LIBRARY} OpenMP::OpenMP_C Threads::Threads
                                      ZLIB::ZLIB m ${CMAKE_DL_LIBS})
# It is never unloaded: OpenMP's threads and exported tensors outlive a Lua state.
target_link_options(library PRIVATE -Wl,-Bsymbolic-functions -Wl,-z,nodelete)
target_link_options(library PRIVATE -Wl,--wrap=GOMP_parallel) # see src/cpu/serial.c
configure_file(cmake/exports.map.in exports.map @ONLY)
target_link_options(library PRIVATE -Wl,--version-script=exports.map)
set_property(TARGET library PROPERTY LINK_DEPENDS ${CMAKE_BINARY_DIR}/exports.map)
set_property(SOURCE src/system/location.c PROPERTY COMPILE_DEFINITIONS
             GT_LIBRARY_TO_INCLUDE="${library_to_include}" GT_LUA_INCLUDE="${LUA_INCLUDE_DIR}")

find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h)
if(DLPACK_INCLUDE_DIR)
  set_source_files_properties(src/bind/dlpack.c PROPERTIES COMPILE_DEFINITIONS GT_HAVE_DLPACK
                                                           INCLUDE_DIRECTORIES ${DLPACK_INCLUDE_DIR})
else()
  message(STATUS "gtrun: building without DLPack (missing: dlpack/dlpack.h)")
endif()

include(CheckLibraryExists)
check_library_exists(mvec _ZGVeN16v_tanhf "" GT_HAVE_LIBMVEC)
if(GT_HAVE_LIBMVEC)
  target_compile_definitions(library PRIVATE GT_HAVE_LIBMVEC)
  target_link_libraries(library PRIVATE mvec)
endif()

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.c)
add_executable(gtrun ${cli_sources})
target_link_libraries(gtrun PRIVATE library ${LUA_LIBRARIES} ${CMAKE_DL_LIBS})

# In a build folder the library looks beside itself. To a stock Lua it is the module gtrun.core.
file(CREATE_LINK ${CMAKE_SOURCE_DIR}/lua ${CMAKE_BINARY_DIR}/lua SYMBOLIC)
file(CREATE_LINK ${CMAKE_SOURCE_DIR}/src/include ${CMAKE_BINARY_DIR}/include SYMBOLIC)
file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/modules/gtrun)
file(CREATE_LINK ../../libgtrun.so.${abi_version} ${CMAKE_BINARY_DIR}/modules/gtrun/core.so SYMBOLIC)

include(cmake/cuda.cmake)
include(cmake/modules.cmake)
include(src/th/th.cmake)
include(cmake/install.cmake)
if(GT_SPECS)
  include(cmake/specs.cmake)
endif()
