/* A matrix product with a thread for each result: for integers, and whatever cuBLASLt refuses. */
#include "kernels/cuda/common.cuh"

template <class T> __global__ void gt_gemm(gt_gemm_arguments p) {
    GT_KERNEL_START
    using wide = gt_wide<T>;
    GT_FOR_EACH(i, p.count) {
        gt_long column = i % p.n, row = i / p.n % p.m, batch = i / p.n / p.m;
        const T *a = (const T *)p.a.data + batch * p.a.batch + row * p.a.row;
        const T *b = (const T *)p.b.data + batch * p.b.batch + column * p.b.column;
        T *c = (T *)p.c.data + batch * p.c.batch + row * p.c.row + column * p.c.column;
        wide sum = 0;
        for (gt_long l = 0; l < p.k; l++)
            sum += gt_as<wide>(a[l * p.a.column]) * gt_as<wide>(b[l * p.b.row]);
        sum *= gt_traits<T>::floating ? (wide)p.alpha : (wide)p.whole_alpha;
        if (p.bias)
            sum += gt_as<wide>(((const T *)p.bias)[column]);
        *c = gt_as<T>(p.add ? sum + gt_as<wide>(*c) : sum);
    }
}
