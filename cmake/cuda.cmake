# The CUDA back end: a library of its own that gtrun loads on first use. No nvcc is needed, because
# kernels are embedded as source and compiled by NVRTC for the card that is present.

if(GT_CUDA)
  set(cuda_hints ${CUDAToolkit_ROOT} $ENV{CUDA_HOME} $ENV{CUDA_PATH} $ENV{CONDA_PREFIX} /usr/local/cuda)
  set(cuda_target targets/${CMAKE_SYSTEM_PROCESSOR}-linux)
  foreach(header cuda_runtime_api cudnn)
    find_path(GT_${header}_INCLUDE ${header}.h HINTS ${cuda_hints} ${CUDNN_ROOT}
              PATH_SUFFIXES ${cuda_target}/include include)
    list(APPEND cuda_includes ${GT_${header}_INCLUDE})
    if(NOT GT_${header}_INCLUDE)
      list(APPEND cuda_missing ${header}.h)
    endif()
  endforeach()
  foreach(name cudart nvrtc cublasLt cudnn)
    find_library(GT_${name}_LIBRARY ${name} HINTS ${cuda_hints} ${CUDNN_ROOT}
                 PATH_SUFFIXES ${cuda_target}/lib lib64 lib)
    list(APPEND cuda_libraries ${GT_${name}_LIBRARY})
    if(NOT GT_${name}_LIBRARY)
      list(APPEND cuda_missing lib${name})
    endif()
  endforeach()
endif()

if(NOT GT_CUDA OR cuda_missing)
  file(REMOVE ${CMAKE_BINARY_DIR}/libgtrun_cuda.so) # or gtrun would load an earlier build's
endif()
if(NOT GT_CUDA)
  message(STATUS "gtrun: GT_CUDA is off: building for the CPU only")
  return()
elseif(cuda_missing)
  list(JOIN cuda_missing ", " cuda_missing)
  message(STATUS "gtrun: no CUDA toolkit with cuDNN (missing: ${cuda_missing}): building for the CPU only")
  return()
endif()

file(GLOB kernel_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_SOURCE_DIR} kernels/*.h kernels/cuda/*
     src/include/gtrun/types.h)
list(TRANSFORM kernel_files PREPEND ${CMAKE_SOURCE_DIR}/ OUTPUT_VARIABLE kernel_paths)
add_custom_command(
  OUTPUT embedded_kernels.c
  COMMAND ${CMAKE_COMMAND} -DROOT=${CMAKE_SOURCE_DIR} "-DFILES=${kernel_files}"
          -DOUTPUT=embedded_kernels.c -P ${CMAKE_SOURCE_DIR}/cmake/embed.cmake
  DEPENDS ${kernel_paths} cmake/embed.cmake
  VERBATIM)

file(GLOB cuda_sources CONFIGURE_DEPENDS src/cuda/*.c)
add_library(gtrun_cuda MODULE ${cuda_sources} embedded_kernels.c)
target_include_directories(gtrun_cuda SYSTEM PRIVATE ${cuda_includes})
target_link_libraries(gtrun_cuda PRIVATE library ${cuda_libraries} Threads::Threads m ${CMAKE_DL_LIBS})
target_link_options(gtrun_cuda PRIVATE -Wl,-Bsymbolic-functions)
