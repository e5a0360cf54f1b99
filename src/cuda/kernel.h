/* Finding and launching our own kernels, and the launchers of each kind of op.
 *
 * A launcher turns one step into launches. It is called to run the step, to record it in a graph,
 * and again to patch that graph when only addresses or scalars have changed; so for equal shapes,
 * types and alignments it must launch the same kernels in the same order. It never waits, and puts
 * work on the device only through gt_cuda_run. For example:
 *
 *     const gt_kernel *kernel;
 *     GT_TRY(gt_cuda_kernel(lane, &kernel, "scan.cu", "gt_scan<%s>", gt_c_type(in)));
 *     return GT_CUDA_RUN(lane, kernel, gt_grid_for(count), &out->data, &in->data, &count);
 *
 * Kernel files include "kernels/cuda/common.cuh", and every kernel starts with GT_KERNEL_START.
 * One that is no template is compiled along with every other kernel of its file; to spare that,
 * give it `template <int = 0>`, and ask for "gt_name<>". */
#ifndef GT_CUDA_KERNEL_H
#define GT_CUDA_KERNEL_H

#include "cuda/workspace.h"

typedef struct {
    CUmodule module;
    CUfunction function;
    int resident; /* blocks of GT_BLOCK threads that the whole card holds at once */
} gt_kernel;

typedef struct {
    int64_t blocks;
    int threads, shared_bytes;
} gt_grid;

/* A thread for each item, up to a limit: kernels step through the rest with GT_FOR_EACH. */
static inline gt_grid gt_grid_for(int64_t items) {
    return (gt_grid){GT_MIN(GT_CEIL_DIV(items, GT_BLOCK), 1 << 22), GT_BLOCK, 0};
}

static inline const char *gt_c_type(const gt_view *view) { return gt_dtypes[view->type].c_name; }
static inline const char *gt_c_type_or_void(const gt_view *view) {
    return view->data ? gt_c_type(view) : "void";
}

/* The most elements, up to 16 bytes of them, that divide `count` and that each of the task's
 * operands of this type is aligned to. Sums that it adds to do not count. */
static inline int gt_pack_width(const gt_task *task, gt_dtype type, int64_t count) {
    uint64_t size = (uint64_t)gt_dtype_size(type), bits = 16 | (uint64_t)count * size;
    for (int i = 0; i < gt_op_infos[task->kind].operand_count; i++)
        if (task->arg[i].data && task->arg[i].type == type &&
            gt_operand_access(task->kind, i) != GT_ADD)
            bits |= (uintptr_t)task->arg[i].data;
    return (int)GT_MAX(1, (bits & -bits) / size);
}

static inline gt_vector gt_vector_of(const gt_view *view) {
    return (gt_vector){view->data, view->data ? (int)view->type : 0};
}

/* The instance of a template in kernels/cuda/<file> that the format spells, compiled on first use.
 * The pointer is good until the next kernel is looked up. */
gt_status gt_cuda_kernel(gt_cuda_lane *lane, const gt_kernel **out, const char *file,
                         const char *format, ...) __attribute__((format(printf, 4, 5)));

/* For generated source, which need only be written if the key is not yet known. */
const gt_kernel *gt_cuda_known_kernel(gt_cuda_lane *lane, const char *key);
gt_status gt_cuda_add_kernel(gt_cuda_lane *lane, const gt_kernel **out, const char *key,
                             const char *source, const char *expression);
void gt_cuda_close_kernels(gt_cuda_lane *lane);

gt_status gt_cuda_run(gt_cuda_lane *lane, const gt_kernel *kernel, gt_grid grid, void **parameters);

/* With sizes in three dimensions. `early` is for kernels that start with GT_KERNEL_START. */
gt_status gt_cuda_start(gt_cuda_lane *lane, const CUDA_KERNEL_NODE_PARAMS *node, bool early);

/* The arguments after the grid point at the kernel's parameters. */
#define GT_CUDA_RUN(lane, kernel, grid, ...)                                                       \
    gt_cuda_run(lane, kernel, grid, (void **)(const void *[]){__VA_ARGS__})

/* Seconds that `work` takes on the device, or GT_FAILED_SECONDS. Waits. */
#define GT_FAILED_SECONDS 1e30
double gt_cuda_time(gt_cuda_lane *lane, bool (*work)(void *data), void *data);

typedef gt_status gt_launcher(gt_cuda_lane *lane, const gt_step *step);

gt_launcher gt_cuda_program, gt_cuda_reduce_dim, gt_cuda_index, gt_cuda_gemm, gt_cuda_conv;
gt_launcher gt_cuda_scan, gt_cuda_sort, gt_cuda_multinomial, gt_cuda_recur, gt_cuda_custom;
gt_launcher gt_cuda_cross, gt_cuda_histogram, gt_cuda_correlate;
gt_launcher gt_cuda_volume_conv, gt_cuda_resample, gt_cuda_group_sums;
gt_launcher gt_cuda_pool, gt_cuda_softmax, gt_cuda_class_loss, gt_cuda_update;
gt_launcher gt_cuda_norm_table, gt_cuda_pool_grad, gt_cuda_logit_loss, gt_cuda_layer_norm,
    gt_cuda_layer_norm_grad;
gt_launcher gt_cuda_attention, gt_cuda_rotary, gt_cuda_pad, gt_cuda_unfold;

unsigned gt_cuda_conv_frozen(gt_cuda_lane *lane, const gt_step *step);

/* The end of a sum by channel. `sums` need only say where the sums are, if there are any. */
gt_status gt_cuda_finish_channels(gt_cuda_lane *lane, const gt_task *task,
                                  gt_channel_arguments sums);

/* out += a row that repeats along it (or NULL), then ReLU if asked. `out` must be dense. */
gt_status gt_cuda_finish_rows(gt_cuda_lane *lane, const gt_view *out, const gt_view *row,
                              bool relu);

#endif
