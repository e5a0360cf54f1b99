# The CUDA back end: a library of its own that gtrun loads on first use. No nvcc is needed, because
# kernels are embedded as source and compiled by NVRTC for the card that is present.

set(cuda_missing "GT_CUDA is off")
set(cuda_choice off)
if(GT_CUDA)
  set(cuda_missing "")
  include(cmake/find_cuda.cmake)
  set(cuda_choice ${cuda_major})
  if(CUDAToolkit_ROOT)
    set(cuda_choice given)
  elseif(cuda_missing)
    set(cuda_choice none)
  endif()
endif()
file(WRITE ${CMAKE_BINARY_DIR}/cuda-choice "${cuda_choice}\n") # for cmake/wheels/fetch

if(cuda_missing)
  file(REMOVE ${CMAKE_BINARY_DIR}/libgtrun_cuda.so) # or gtrun would load an earlier build's
  message(STATUS "gtrun: ${cuda_missing}: building for the CPU only")
  return()
endif()
message(STATUS "gtrun: CUDA ${cuda_major} from ${cuda_place}, with ${cudnn_library}")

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

# cuSOLVER is loaded by name on first use, and CUDA 12's wheels give it a folder of its own.
foreach(folder ${cuda_place}/nvidia/cusolver/lib ${cuda_place}/cusolver/lib)
  if(EXISTS ${folder})
    target_link_directories(gtrun_cuda PRIVATE ${folder})
  endif()
endforeach()
