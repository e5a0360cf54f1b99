cmake_minimum_required(VERSION 3.20)
project(gtrun C)

option(GT_CUDA "Build the CUDA back end where a toolkit and cuDNN are found" ON)
option(GT_WERROR "Treat warnings as errors" OFF)
option(GT_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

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
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -fwrapv -fno-math-errno
                    -fno-trapping-math -fno-semantic-interposition)
if(GT_WERROR)
  add_compile_options(-Werror)
endif()
if(GT_SANITIZE)
  set(CMAKE_C_FLAGS_RELEASE "-O1 -g1 -fno-omit-frame-pointer")
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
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
file(GLOB library_sources CONFIGURE_DEPENDS src/core/*.c src/cpu/*.c src/queue/*.c src/ops/*.c
     src/io/*.c src/bind/*.c)
add_library(library SHARED ${library_sources})
set_target_properties(library PROPERTIES OUTPUT_NAME gtrun)
target_include_directories(library SYSTEM PRIVATE ${OPENBLAS_INCLUDE_DIR})
target_link_libraries(library PRIVATE ${OPENBLAS_LIBRARY} OpenMP::OpenMP_C Threads::Threads
                                      ZLIB::ZLIB m ${CMAKE_DL_LIBS})
target_link_options(library PRIVATE -Wl,-Bsymbolic-functions)

include(CheckLibraryExists)
check_library_exists(mvec _ZGVeN16v_tanhf "" GT_HAVE_LIBMVEC)
if(GT_HAVE_LIBMVEC)
  target_compile_definitions(library PRIVATE GT_HAVE_LIBMVEC)
  target_link_libraries(library PRIVATE mvec)
endif()

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.c)
add_executable(gtrun ${cli_sources})
target_link_libraries(gtrun PRIVATE library ${LUA_LIBRARIES} ${CMAKE_DL_LIBS})

# gtrun looks beside itself: in lua/ for its packages and in modules/ for C modules.
file(CREATE_LINK ${CMAKE_SOURCE_DIR}/lua ${CMAKE_BINARY_DIR}/lua SYMBOLIC)

include(cmake/cuda.cmake)
include(cmake/modules.cmake)

# Each C file in spec/native is a Lua module that specs load.
file(GLOB spec_modules CONFIGURE_DEPENDS spec/native/*.c)
foreach(source ${spec_modules})
  cmake_path(GET source STEM name)
  add_library(spec_${name} MODULE ${source})
  target_link_libraries(spec_${name} PRIVATE library)
  set_target_properties(spec_${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name}
                                                LIBRARY_OUTPUT_DIRECTORY modules/spec)
endforeach()
