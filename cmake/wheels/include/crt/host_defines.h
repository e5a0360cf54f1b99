/* NVIDIA's wheels ship this header with the compiler, which gtrun does not need and PyTorch does
 * not bring. To plain C only the alignments matter: the rest are marks for nvcc. */
#ifndef GT_WHEELS_HOST_DEFINES_H
#define GT_WHEELS_HOST_DEFINES_H

#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_align__ __align__

#define CUDARTAPI
#define CUDARTAPI_CDECL
#define __cudart_builtin__
#define __device__
#define __device_builtin__
#define __host__

#define __CUDA_ARCH_HAS_FEATURE__(feature) 0

#endif
