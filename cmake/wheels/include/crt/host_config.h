/* cuda_runtime.h includes this header, which only checks that nvcc knows the host compiler. */
