/* The part of THC that needs CUDA's own headers. It runs on the CUDA runtime that the module links.
 */
#ifndef THC_RUNTIME_INC
#define THC_RUNTIME_INC

#include <assert.h>
#include <cublas_v2.h>
#include <cuda.h>
#include <cuda_runtime.h>

#include "THC.h"

#define THCudaCheck(status) th_check_cuda(status, __FILE__, __LINE__)
TH_INLINE void th_check_cuda(cudaError_t status, const char *file, int line) {
    if (status != cudaSuccess)
        THError("%s:%d: CUDA failed: %s", file, line, cudaGetErrorString(status));
}

#define THCublasCheck(status) th_check_cublas(status, __FILE__, __LINE__)
TH_INLINE void th_check_cublas(cublasStatus_t status, const char *file, int line) {
    if (status != CUBLAS_STATUS_SUCCESS)
        THError("%s:%d: cuBLAS failed with status %d", file, line, (int)status);
}

TH_INLINE cudaStream_t THCState_getCurrentStream(TH_STATE_ALONE) {
    th_prepare_launch();
    return NULL;
}

TH_INLINE cudaError_t THCudaMalloc(TH_STATE void **memory, size_t bytes) {
    th_prepare_launch();
    return cudaMalloc(memory, bytes);
}
TH_INLINE cudaError_t THCudaFree(TH_STATE void *memory) { return cudaFree(memory); }

enum { THC_MAX_DEVICES = 64 };

TH_INLINE int th_current_device(void) {
    int device;
    th_prepare_launch();
    THCudaCheck(cudaGetDevice(&device));
    THAssert(device < THC_MAX_DEVICES);
    return device;
}

TH_INLINE struct cudaDeviceProp *THCState_getCurrentDeviceProperties(TH_STATE_ALONE) {
    static __thread struct cudaDeviceProp properties;
    static __thread int described; /* the device, from 1 */
    int device = th_current_device();
    if (described != device + 1)
        THCudaCheck(cudaGetDeviceProperties(&properties, device));
    described = device + 1;
    return &properties;
}

TH_INLINE cublasHandle_t THCState_getCurrentBlasHandle(TH_STATE_ALONE) {
    static cublasHandle_t handles[THC_MAX_DEVICES];
    int device = th_current_device();
    if (!handles[device])
        THCublasCheck(cublasCreate(&handles[device]));
    return handles[device];
}

#define TH_TURN_(letter) ((letter) == 'n' || (letter) == 'N' ? CUBLAS_OP_N : CUBLAS_OP_T)
#define TH_CUBLAS_(P, Real)                                                                        \
    TH_INLINE void THCudaBlas_##P##gemm(TH_STATE char ta, char tb, long m, long n, long k,         \
                                        Real alpha, const Real *a, long lda, const Real *b,        \
                                        long ldb, Real beta, Real *c, long ldc) {                  \
        THCublasCheck(cublas##P##gemm(THCState_getCurrentBlasHandle(state), TH_TURN_(ta),          \
                                      TH_TURN_(tb), m, n, k, &alpha, a, lda, b, ldb, &beta, c,     \
                                      ldc));                                                       \
    }                                                                                              \
    TH_INLINE void THCudaBlas_##P##gemv(TH_STATE char turn, long m, long n, Real alpha,            \
                                        const Real *a, long lda, const Real *x, long incx,         \
                                        Real beta, Real *y, long incy) {                           \
        THCublasCheck(cublas##P##gemv(THCState_getCurrentBlasHandle(state), TH_TURN_(turn), m, n,  \
                                      &alpha, a, lda, x, incx, &beta, y, incy));                   \
    }
TH_CUBLAS_(S, float)
TH_CUBLAS_(D, double)
#define THCudaBlas_gemm THCudaBlas_Sgemm
#define THCudaBlas_gemv THCudaBlas_Sgemv

/* What CUDA has dropped since. */
#define cudaThreadSynchronize cudaDeviceSynchronize
#ifdef __CUDACC__
#define __shfl(...) __shfl_sync(__activemask(), __VA_ARGS__)
#define __shfl_up(...) __shfl_up_sync(__activemask(), __VA_ARGS__)
#define __shfl_down(...) __shfl_down_sync(__activemask(), __VA_ARGS__)
#define __shfl_xor(...) __shfl_xor_sync(__activemask(), __VA_ARGS__)
#define __ballot(vote) __ballot_sync(__activemask(), vote)

template <typename T> __host__ __device__ inline T THCCeilDiv(T a, T b) { return (a + b - 1) / b; }
template <typename T> __host__ __device__ inline T THCRoundUp(T a, T b) {
    return THCCeilDiv(a, b) * b;
}
#endif

#endif
