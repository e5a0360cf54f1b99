# What find_package(Torch) gives a Torch7 package: where the libraries are, where to install, and
# ADD_TORCH_PACKAGE. `gtrun env` lets CMake find this file, and Lua's headers.

get_filename_component(Torch_INSTALL_PREFIX "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
set(Torch_INSTALL_BIN "${Torch_INSTALL_PREFIX}/bin")
set(Torch_INSTALL_LIB "${Torch_INSTALL_PREFIX}/lib")
set(Torch_INSTALL_INCLUDE "${Torch_INSTALL_PREFIX}/include")
set(Torch_INSTALL_SHARE "${Torch_INSTALL_PREFIX}/share")
set(LUA_INCDIR "$ENV{GTRUN_LUA_INCLUDE}")
set(LUA "${Torch_INSTALL_BIN}/th")

# LuaRocks takes a rock's files from these folders of the prefix that it names. Any other build
# installs straight into gtrun's tree.
if(CMAKE_INSTALL_PREFIX MATCHES "/luarocks/rocks")
  set(Torch_INSTALL_LUA_PATH_SUBDIR lua)
  set(Torch_INSTALL_LUA_CPATH_SUBDIR lib)
elseif(LUAROCKS_PREFIX)
  set(CMAKE_INSTALL_PREFIX "${LUAROCKS_PREFIX}")
  set(Torch_INSTALL_LUA_PATH_SUBDIR lua)
  set(Torch_INSTALL_LUA_CPATH_SUBDIR lib)
else()
  set(CMAKE_INSTALL_PREFIX "$ENV{GTRUN_ROCKS}")
  set(Torch_INSTALL_LUA_PATH_SUBDIR share/lua/5.4)
  set(Torch_INSTALL_LUA_CPATH_SUBDIR lib/lua/5.4)
endif()
set(Torch_INSTALL_BIN_SUBDIR bin)
set(Torch_INSTALL_LIB_SUBDIR lib)
set(Torch_INSTALL_INCLUDE_SUBDIR include)
set(Torch_INSTALL_SHARE_SUBDIR share)
set(Torch_INSTALL_LUA_PATH "${CMAKE_INSTALL_PREFIX}/${Torch_INSTALL_LUA_PATH_SUBDIR}")
set(Torch_INSTALL_LUA_CPATH "${CMAKE_INSTALL_PREFIX}/${Torch_INSTALL_LUA_CPATH_SUBDIR}")

# The generators include a package's files by their path from its own folder.
include_directories("${CMAKE_CURRENT_SOURCE_DIR}")
include_directories(SYSTEM "${Torch_INSTALL_INCLUDE}" "${Torch_INSTALL_INCLUDE}/TH"
                    "${Torch_INSTALL_INCLUDE}/THC" "${LUA_INCDIR}")
link_directories("${Torch_INSTALL_LIB}")

# A module finds CUDA's libraries where they are now, and its package's own in the tree.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
string(APPEND CMAKE_MODULE_LINKER_FLAGS " \"-Wl,-rpath,$ENV{GTRUN_ROCKS}/lib/lua/5.4\"")

# Torch7's THC brought these along, so packages use them, and THCudaBlas, without naming them.
if(DEFINED ENV{CUDA_BIN_PATH})
  foreach(name cublas curand cusparse cudart)
    find_library(Torch_${name} ${name} HINTS "$ENV{CUDA_BIN_PATH}" PATH_SUFFIXES lib64 lib)
    if(Torch_${name})
      get_filename_component(Torch_CUDA_FOLDER "${Torch_${name}}" DIRECTORY)
      foreach(language C CXX)
        string(APPEND CMAKE_${language}_STANDARD_LIBRARIES
               " -Wl,--as-needed \"${Torch_${name}}\" \"-Wl,-rpath,${Torch_CUDA_FOLDER}\"")
      endforeach()
    endif()
  endforeach()
endif()

# Some rockspecs have a module link to Lua, of which a process must have only one.
set(LUALIB "")

# A library, from C and CUDA sources. `type` is MODULE, SHARED or STATIC.
macro(ADD_TORCH_LIBRARY name type sources)
  if("${sources}" MATCHES "\\.cu(;|$)")
    cuda_add_library(${name} ${type} ${sources})
  else()
    add_library(${name} ${type} ${sources})
  endif()
endmacro()

# A package: the module libNAME from its C sources, and its Lua files in the folder NAME.
macro(ADD_TORCH_PACKAGE name sources lua_files)
  include_directories("${CMAKE_CURRENT_SOURCE_DIR}")
  if(NOT "${sources}" STREQUAL "")
    add_torch_library(${name} MODULE "${sources}")
    set_target_properties(${name} PROPERTIES PREFIX lib)
    install(TARGETS ${name} DESTINATION "${Torch_INSTALL_LUA_CPATH_SUBDIR}")
    if(BUILD_STATIC) # packages set properties of this target, which gtrun has no use for
      add_library(${name}_static STATIC EXCLUDE_FROM_ALL ${sources})
    endif()
  endif()
  if(NOT "${lua_files}" STREQUAL "")
    install(FILES ${lua_files} DESTINATION "${Torch_INSTALL_LUA_PATH_SUBDIR}/${name}")
  endif()
endmacro()

# gtrun has no help browser to install a package's documents into.
macro(ADD_TORCH_DOK)
endmacro()
