/* The structs that launchers pass to kernels. Compiled as C and as CUDA C. */
#ifndef GT_KERNELS_CUDA_ARGUMENTS_H
#define GT_KERNELS_CUDA_ARGUMENTS_H

#include "kernels/numeric.h"
#include "kernels/window.h"

enum { GT_BLOCK = 256, GT_KERNEL_DIMS = 12 };
enum { GT_SHARE = 16 }; /* features of an attention head that one thread holds */

/* attention_mma.cu: the rows that a block owns, 16 to a warp, and the columns of a tile. */
enum { GT_MMA_ROWS = 64, GT_MMA_THREADS = 2 * GT_MMA_ROWS, GT_MMA_TILE = 64 };

/* A padding mask is a dense row that all the queries of a head share, and cheaper to read. */
typedef enum { GT_NO_BIAS, GT_BIAS_BY_KEY, GT_ANY_BIAS } gt_bias_form;

/* What cuDNN must be told on the device about samples of one length that it takes as padded. */
typedef struct {
    int *counts;        /* of each sample's positions */
    gt_long *starts[8]; /* of each sample and of the end, in each tensor that has a list */
    gt_long row_stride[8], batch;
    int length;
} gt_sample_lists;

/* The first index that a kernel found out of range. The texts are the host's to read. */
typedef struct {
    int raised;
    const char *op, *what;
    double value;
    gt_long limit;
} gt_fault;

/* Where a kernel reports one, and what it is to say. */
typedef struct {
    gt_fault *fault;
    const char *op, *what;
} gt_reporter;

/* A small dense operand whose type (a gt_dtype) the kernel looks at as it runs. May be absent. */
typedef struct {
    void *data;
    int type;
} gt_vector;

typedef struct {
    void *data;
    gt_long stride[4];
} gt_image;

typedef struct {
    gt_geometry g;
    gt_image x, w, y; /* named as in the forward pass */
    const void *bias;
    int relu, add;
    float factor; /* on the weights' gradient */
} gt_conv_arguments;

typedef struct {
    void *data;
    gt_long batch, row, column; /* strides */
} gt_matrices;

typedef struct {
    gt_matrices c, a, b;
    const void *bias;
    gt_long count, m, n, k;
    double alpha;
    gt_long whole_alpha;
    int add;
} gt_gemm_arguments;

enum { GT_INDEX_RUN = 4 }; /* words that one thread moves */

/* What is done to `far`. */
typedef enum { GT_TAKE_FROM, GT_PUT_IN, GT_ADD_TO } gt_index_move;

/* `near` is walked element by element; the index picks each one's partner in `far`. */
typedef struct {
    void *near, *far;
    gt_vector index;
    gt_long size[GT_KERNEL_DIMS], near_stride[GT_KERNEL_DIMS], far_stride[GT_KERNEL_DIMS],
        index_stride[GT_KERNEL_DIMS];
    gt_long count, limit, picked_stride;
    gt_long turns, near_turn, index_turn; /* a dimension that each thread walks in order */
    double factor;
    gt_long whole_factor;
    gt_reporter reporter;
    float *sums; /* limit x count, in which 16-bit elements add up */
} gt_index_arguments;

typedef struct {
    gt_long results, length, inner, blocks;
    unsigned across;
    double k, divisor;
    gt_long whole_k;
} gt_reduce_arguments;

/* For gt_sums (program.cuh). */
typedef struct {
    gt_long columns, parts;
    const void *means[4]; /* for each tail that is a gradient's */
    void *partials;       /* two doubles for each tail, part and column */
} gt_sums_arguments;

/* How gt_rows (program.cu) shares out its work. `strips` blocks lie side by side. */
typedef struct {
    gt_sums_arguments sums;
    gt_long rows;
    unsigned across, strips, run;
} gt_rows_arguments;

/* For depthwise.cu, which says what the sizes mean. */
typedef struct {
    gt_geometry g;
    gt_image filters;
    const void *bias;
    gt_sums_arguments sums;
    int across, strips, band, tiles_wide, tiles_high, tiles;
} gt_depthwise_arguments;

/* For one_by_one.cu. `strips` blocks lie side by side. */
typedef struct {
    const void *source, *filters, *bias;
    gt_sums_arguments sums;
    int pixels, strips;
} gt_one_by_one_arguments;

enum { GT_CHANNEL_WIDTH = 4 }; /* channels to a block of channels.cu */

/* What follows a sum by channel. `operand` follows the op's (core/ops.def). */
typedef struct {
    const void *partials;        /* of gt_rows */
    const float *sums, *squares; /* or whole ones, of a convolution */
    void *operand[7];
    gt_long channels;
    int parts, from_batch;
    unsigned fresh;
    double rows, k[2];
} gt_channel_arguments;

typedef struct {
    void *out; /* the loss, a double; or the gradient */
    const void *x;
    gt_vector total, labels, weights;
    gt_long rows, classes, ignored;
    int logits, average;
    double factor;
    double *partials;
    gt_reporter reporter;
} gt_loss_arguments;

typedef struct {
    const void *x, *weight, *bias, *dy, *addend;
    void *out;      /* y or dx */
    void *partials; /* of dweight and dbias: two doubles for each column of each block, or NULL */
    gt_long rows, columns;
    int centred;
    double epsilon;
} gt_layer_norm_arguments;

typedef struct {
    void *logits;
    gt_vector loss, labels;
    gt_long rows, classes, stride, ignored;
    int kept, gradient; /* packs of a row that shared memory holds; whether to overwrite it */
    double *sums;       /* the count of labels that are not ignored, and then each row's loss */
    gt_reporter reporter;
} gt_logit_arguments;

/* Adds each row of `source` to the row of `target` that its index names. */
typedef struct {
    void *target;
    const void *source;
    gt_vector index;
    gt_long rows, columns, limit, target_stride, source_stride, index_stride;
    int *places;        /* the indices, from 0; -1 for a bad one */
    int *first, *count; /* by row of the target, where it is named */
    double factor;
    gt_reporter reporter;
} gt_add_rows_arguments;

typedef struct {
    void *operand[7]; /* those of GT_OP_UPDATE */
    gt_long count;
} gt_update_arguments;

/* A sample's row of step s is first_row + s * row_step + the sample. */
typedef struct {
    void *operand[9]; /* see gt_recur_operand */
    gt_long batch, units, first_row, row_step;
    int steps;
} gt_recur_arguments;

#endif
