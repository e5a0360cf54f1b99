# NCCL lies in the system's folders, in the CUDA toolkit, or under NCCL_ROOT. NVIDIA's wheel
# (site-packages/nvidia/nccl) has the library under its versioned name only.
if(TARGET gtrun_cuda)
  set(nccl_hints ${NCCL_ROOT} $ENV{NCCL_ROOT} ${cuda_hints})
  find_path(GT_nccl_INCLUDE nccl.h HINTS ${nccl_hints} PATH_SUFFIXES ${cuda_target}/include include)
  find_library(GT_nccl_LIBRARY NAMES nccl libnccl.so.2 NAMES_PER_DIR HINTS ${nccl_hints}
               PATH_SUFFIXES ${cuda_target}/lib lib64 lib)
endif()
if(TARGET gtrun_cuda AND GT_nccl_INCLUDE AND GT_nccl_LIBRARY)
  gt_add_module(nccl ${GT_nccl_LIBRARY} ${GT_cudart_LIBRARY})
  target_include_directories(module_nccl SYSTEM PRIVATE ${GT_nccl_INCLUDE} ${cuda_includes})
  # Streams call back into it, and the MPI module's thread reads its counters.
  target_link_options(module_nccl PRIVATE -Wl,-z,nodelete)
else()
  gt_skip_module(nccl "CUDA, or libnccl-dev")
endif()
