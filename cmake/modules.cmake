# Bundled C modules. Each folder of src/modules has a module.cmake that finds its libraries and
# calls gt_add_module, or gt_skip_module where one is missing: the build goes on without it.

# Builds the C files beside the caller as the Lua module gtrun.native.NAME, linked to the libraries
# that follow NAME. The target is module_NAME.
function(gt_add_module name)
  file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.c)
  add_library(module_${name} MODULE ${sources})
  target_link_libraries(module_${name} PRIVATE library m ${ARGN})
  # Otherwise a function of the library would take the place of a module's own of the same name.
  target_link_options(module_${name} PRIVATE -Wl,-Bsymbolic-functions)
  set_target_properties(module_${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name}
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/modules/gtrun/native)
  set_property(GLOBAL APPEND PROPERTY GT_MODULES module_${name})
endfunction()

function(gt_skip_module name missing)
  message(STATUS "gtrun: building without ${name} (missing: ${missing})")
endfunction()

file(GLOB module_recipes CONFIGURE_DEPENDS src/modules/*/module.cmake)
foreach(recipe ${module_recipes})
  include(${recipe})
  string(REGEX REPLACE ".*/([^/]+)/module.cmake$" "\\1" name "${recipe}")
  if(NOT TARGET module_${name})
    file(REMOVE ${CMAKE_BINARY_DIR}/modules/gtrun/native/${name}.so) # an earlier build's
  endif()
endforeach()
