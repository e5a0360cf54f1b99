# The C parts of the specs and of the examples.

# Each C file in spec/native is a Lua module that specs load.
file(GLOB spec_modules CONFIGURE_DEPENDS spec/native/*.c)
foreach(source ${spec_modules})
  cmake_path(GET source STEM name)
  add_library(spec_${name} MODULE ${source})
  target_link_libraries(spec_${name} PRIVATE library)
  set_target_properties(spec_${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name}
                                                LIBRARY_OUTPUT_DIRECTORY modules/spec)
endforeach()

target_include_directories(spec_th PRIVATE ${CMAKE_BINARY_DIR}/torch/include)
target_link_libraries(spec_th PRIVATE -L${CMAKE_BINARY_DIR}/torch/lib -lTH OpenMP::OpenMP_C)
add_dependencies(spec_th module_th)

# Each C file in spec/embed is a program that embeds gtrun.
file(GLOB spec_hosts CONFIGURE_DEPENDS spec/embed/*.c)
foreach(source ${spec_hosts})
  cmake_path(GET source STEM name)
  add_executable(host_${name} ${source})
  target_link_libraries(host_${name} PRIVATE library ${LUA_LIBRARIES} Threads::Threads m)
  set_target_properties(host_${name} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY hosts)
endforeach()

# The specs build the examples as a user would. Here they meet the warnings and clang-tidy.
file(GLOB example_sources CONFIGURE_DEPENDS examples/*/*.c)
if(example_sources)
  add_library(examples OBJECT ${example_sources})
endif()
