/* What the CPU's kernels share, and the kernels themselves. */
#ifndef GT_CPU_KERNELS_H
#define GT_CPU_KERNELS_H

#include "core/context.h"
#include "kernels/numeric.h"

/* Compiles a function for several instruction sets; the loader picks one for the processor. */
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_ADDRESS__)
#define GT_VECTORISED __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define GT_VECTORISED
#endif

/* Below GT_PARALLEL elements, starting threads costs more than it gains. */
enum { GT_CHUNK = 512, GT_PARALLEL = 1 << 15 };

/* Up to GT_CHUNK elements in an arithmetic type. */
typedef union {
    _Alignas(64) float f32[GT_CHUNK];
    double f64[GT_CHUNK];
    gt_long i64[GT_CHUNK];
} gt_chunk;

/* Elements [first, first + count) of a view in row-major order, as an array of type `math`: in
 * place if they already are one, otherwise in the buffer. */
const void *gt_cpu_load(const gt_view *view, int64_t first, int count, gt_dtype math,
                        gt_chunk *buffer);
void gt_cpu_store(const gt_view *view, int64_t first, int count, gt_dtype math, const void *values);

/* Equal counts; the types and strides may differ. */
void gt_cpu_copy(const gt_view *to, const gt_view *from);

/* `count` elements of a dense view from `first`, as a vector. */
gt_view gt_cpu_span(const gt_view *dense, int64_t first, int64_t count);

/* Memory for the length of a kernel; the caller frees it. */
gt_status gt_cpu_scratch(gt_context *ctx, int64_t bytes, void *out);

typedef gt_status gt_cpu_kernel(gt_context *ctx, const gt_task *task);

/* Runs a kernel that wants every image row-major and every 16-bit float as a float. */
gt_status gt_cpu_run_staged(gt_context *ctx, gt_cpu_kernel *kernel, const gt_task *task);

/* Whether the task is a product that gt_cpu_matvec does better than BLAS. It needs no staging. */
bool gt_cpu_is_matvec(const gt_task *task);
gt_cpu_kernel gt_cpu_matvec;

void gt_cpu_pointwise(const gt_task *task);

gt_cpu_kernel gt_cpu_reduce_all, gt_cpu_reduce_dim, gt_cpu_arg_extreme, gt_cpu_draw;
gt_cpu_kernel gt_cpu_gather, gt_cpu_scatter, gt_cpu_gemm, gt_cpu_custom;
gt_cpu_kernel gt_cpu_scan, gt_cpu_find, gt_cpu_sort, gt_cpu_multinomial;
gt_cpu_kernel gt_cpu_histogram, gt_cpu_correlate, gt_cpu_recur;
gt_cpu_kernel gt_cpu_conv, gt_cpu_pool, gt_cpu_pool_grad;
gt_cpu_kernel gt_cpu_cross, gt_cpu_volume_conv, gt_cpu_resample, gt_cpu_group_sums;
gt_cpu_kernel gt_cpu_unfold, gt_cpu_pad, gt_cpu_pad_grad;
gt_cpu_kernel gt_cpu_channel_sum, gt_cpu_norm_stats, gt_cpu_norm_grads;
gt_cpu_kernel gt_cpu_softmax, gt_cpu_softmax_grad, gt_cpu_class_loss, gt_cpu_update;
gt_cpu_kernel gt_cpu_logit_loss, gt_cpu_layer_norm, gt_cpu_attention, gt_cpu_rotary;

#endif
