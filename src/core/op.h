/* The op record that callers submit, and the forms in which back ends receive it. */
#ifndef GT_CORE_OP_H
#define GT_CORE_OP_H

#include <stddef.h>
#include <string.h>

#include "core/formula.h"
#include "core/tensor.h"
#include "kernels/pad.h"
#include "kernels/window.h"

enum { GT_MAX_OPERANDS = 10, GT_MAX_INTEGERS = 13, GT_MAX_SCALARS = 8 };

/* Long enough that the queue may be cut before it: nothing fuses across its start. */
enum { GT_OP_HEAVY = 1 << 0 };
/* A custom kind whose ops have no CUDA source. */
enum { GT_OP_CPU_ONLY = 1 << 15 };

typedef enum {
#define GT_OP(kind, ...) GT_OP_##kind,
#include "core/ops.def"
    GT_OP_COUNT
} gt_op_kind;

/* What an op does to an operand. None is 0, and the order is that of gtrun_access. */
typedef enum {
    GT_READ = 1,
    GT_WRITE,  /* overwrites it */
    GT_UPDATE, /* reads and writes it */
    GT_ADD,    /* adds to it; see gt_task.fresh */
} gt_access;

/* How a back end gets an operand. */
typedef enum {
    GT_PAIRED,  /* element by element with the op's other such operands, in the door's order */
    GT_STRIDED, /* with any strides */
    GT_DENSE,   /* dense and row-major */
    GT_MATRIX,  /* a matrix, or a batch of them, that BLAS can take */
    GT_IMAGE,   /* a dense NxCxHxW image: channels-last on a Cuda device, row-major on the CPU */
    GT_FILTER,  /* like an image if 4-D and otherwise dense, and aligned for the libraries */
    GT_OPTIONAL = 1 << 4, /* added to any of these: the operand may be absent */
} gt_layout;

typedef struct {
    const char *name;
    uint8_t access, layout;
} gt_operand_info;

typedef struct {
    const char *name;
    int operand_count, flags;
    gt_operand_info operands[GT_MAX_OPERANDS];
} gt_op_info;

/* Each reader of ops.def defines GT_OPERAND as what it wants of one. */
#define GT_READS(name, layout) GT_OPERAND(name, GT_READ, layout)
#define GT_WRITES(name, layout) GT_OPERAND(name, GT_WRITE, layout)
#define GT_UPDATES(name, layout) GT_OPERAND(name, GT_UPDATE, layout)
#define GT_ADDS_TO(name, layout) GT_OPERAND(name, GT_ADD, layout)

/* gt_conv_operands and the like: a kind's tensors by name. */
#define GT_OPERAND(name, ...) const gt_tensor *name;
#define GT_OP(kind, name, flags, operands)                                                         \
    typedef struct {                                                                               \
        operands                                                                                   \
    } gt_##name##_operands;
#include "core/ops.def"
#undef GT_OPERAND

/* An operand's place in `arg`, and its bit in a set of operands: GT_BIT(conv, weight). */
#define GT_PLACE(op, operand) ((int)(offsetof(gt_##op##_operands, operand) / sizeof(gt_tensor *)))
#define GT_BIT(op, operand) (1U << GT_PLACE(op, operand))

/* The kinds from GT_OP_COUNT on are made at run time, for the ops of core/custom.h. */
enum { GT_MAX_CUSTOM_KINDS = 512 };
extern gt_op_info gt_op_infos[GT_OP_COUNT + GT_MAX_CUSTOM_KINDS];

static inline bool gt_kind_is_custom(gt_op_kind kind) { return kind >= GT_OP_COUNT; }

/* One operation on tensors whose shapes and types have been checked. */
typedef struct {
    gt_op_kind kind;
    const char *name; /* for messages, as the script knows it; must outlive the queue */
    union {
        const gt_tensor *arg[GT_MAX_OPERANDS]; /* in the order of ops.def, for code of all kinds */
#define GT_OP(kind, name, ...) gt_##name##_operands name;
#include "core/ops.def"
    };
    int64_t n[GT_MAX_INTEGERS];  /* part of what makes two segments the same */
    gt_scalar k[GT_MAX_SCALARS]; /* free to change between replays */
    unsigned strided;            /* operands to pass with any strides, whatever ops.def says */
    bool overwrite;              /* GT_ADD operands start from zero */
    bool untagged; /* the result must lie as its strides say, whatever the inputs do */
    bool align;    /* matrices are worth copying to align them */
    void *host;    /* CPU-only state, such as a generator */
} gt_op;

/* An operand as it lies in memory. An absent one has no data. */
typedef struct {
    char *data;
    gt_block *block;
    int64_t offset;       /* of `data` in the block, in bytes */
    int64_t count, bytes; /* bytes: from the first element to the end of the last */
    gt_dtype type;
    int dim;
    int64_t size[GT_MAX_DIMS], stride[GT_MAX_DIMS];
} gt_view;

/* Leaves alone the sizes and strides that are not in use, which are most of the struct. */
static inline void gt_view_assign(gt_view *to, const gt_view *from) {
    memcpy(to, from, offsetof(gt_view, size));
    for (int d = 0; d < from->dim; d++) {
        to->size[d] = from->size[d];
        to->stride[d] = from->stride[d];
    }
}

/* gt_conv_views and the like: a kind's views by name. */
#define GT_OPERAND(name, ...) gt_view name;
#define GT_OP(kind, name, flags, operands)                                                         \
    typedef struct {                                                                               \
        operands                                                                                   \
    } gt_##name##_views;
#include "core/ops.def"
#undef GT_OPERAND

/* Code that serves two kinds reads the operands that they share by the first one's names. */
#define GT_SAME_PLACE(op, twin, operand)                                                           \
    _Static_assert(GT_PLACE(op, operand) == GT_PLACE(twin, operand),                               \
                   #op " and " #twin " share " #operand)
GT_SAME_PLACE(sort, mode, in);
GT_SAME_PLACE(class_loss, class_loss_grad, class_weights);
GT_SAME_PLACE(conv, volume_conv, bias);
GT_SAME_PLACE(conv_grad_weight, volume_conv_grad_weight, input);
GT_SAME_PLACE(resample, window_max, bands);
GT_SAME_PLACE(resample, window_max_grad, bands);
GT_SAME_PLACE(group_stats, group_grads, weight);
GT_SAME_PLACE(recur, recur_grad, weights);

/* An op that has passed the door: one device, no harmful overlap, layouts as ops.def promises. */
typedef struct {
    gt_op_kind kind;
    const char *name;
    union {
        gt_view *arg;
#define GT_OP(kind, name, ...) gt_##name##_views *name;
#include "core/ops.def"
    };
    int64_t n[GT_MAX_INTEGERS];
    gt_scalar k[GT_MAX_SCALARS];
    unsigned fresh; /* GT_ADD operands that hold garbage standing for zero: overwrite them */
    int scope;      /* the module that the profiler charges */
    void *host;
    uint64_t sequence; /* its place in the order of the lane's tasks */
    bool revived;      /* it has been a recipe (queue/recipes.h) */
} gt_task;

static inline gt_access gt_operand_access(gt_op_kind kind, int i) {
    return (gt_access)gt_op_infos[kind].operands[i].access;
}

static inline gt_layout gt_operand_layout(gt_op_kind kind, int i) {
    return (gt_layout)(gt_op_infos[kind].operands[i].layout & ~GT_OPTIONAL);
}

static inline bool gt_task_writes(const gt_task *task, int i) {
    return gt_operand_access(task->kind, i) != GT_READ;
}

static inline bool gt_task_reads(const gt_task *task, int i) {
    return gt_operand_access(task->kind, i) != GT_WRITE && !(task->fresh & 1U << i);
}

/* For views of one block: whether the ranges that they span meet. */
static inline bool gt_views_overlap(const gt_view *a, const gt_view *b) {
    return a->offset < b->offset + b->bytes && b->offset < a->offset + a->bytes;
}

/* Whether they have the same type, sizes and strides. */
bool gt_views_walk_alike(const gt_view *a, const gt_view *b);

/* For a view that does not overlap itself: whether it has every byte of the range that it spans. */
static inline bool gt_view_is_gapless(const gt_view *view) {
    return view->bytes == view->count * gt_dtype_size(view->type);
}

/* The bytes that a pass over it moves, an element that repeats counting once. */
int64_t gt_view_traffic(const gt_view *view);

static inline bool gt_view_is_flat(const gt_view *view) {
    return view->dim == 1 && view->stride[0] == 1;
}

/* How many elements share a byte of a *packed* view, from its lowest bit up; or 0 for any other.
 * Such a view is flat and of bytes, its elements are 0 or 1, and only programs can reach them. */
static inline int gt_view_packing(const gt_view *view) {
    return view->bytes < view->count && gt_view_is_flat(view) ? (int)(view->count / view->bytes)
                                                              : 0;
}

/* Merges the dimensions that continue one another, keeping the order of the elements. */
void gt_view_collapse(gt_view *view);

/* ---- The integers and tables of particular ops ---- */

/* Indices into n for convolutions and pooling. */
typedef enum {
    GT_KERNEL_H,
    GT_KERNEL_W,
    GT_STRIDE_H,
    GT_STRIDE_W,
    GT_PAD_H,
    GT_PAD_W,
    GT_DILATION_H,
    GT_DILATION_W,
    GT_GROUPS,                /* convolution */
    GT_POOL_MODE = GT_GROUPS, /* pooling: a gt_pool_mode */
    GT_HALVINGS,              /* the weights' gradient is divided by 2^this before it is rounded */
} gt_window;

/* A convolution's three tensors, whichever of them, or of their gradients, a task computes. */
typedef struct {
    const gt_view *input, *filters, *output;
} gt_conv_roles;

static inline gt_conv_roles gt_task_conv_roles(const gt_task *task) {
    if (task->kind == GT_OP_CONV)
        return (gt_conv_roles){&task->conv->input, &task->conv->weight, &task->conv->output};
    if (task->kind == GT_OP_CONV_GRAD_INPUT) {
        const gt_conv_grad_input_views *v = task->conv_grad_input;
        return (gt_conv_roles){&v->grad_input, &v->weight, &v->grad_output};
    }
    const gt_conv_grad_weight_views *v = task->conv_grad_weight;
    return (gt_conv_roles){&v->input, &v->grad_weight, &v->grad_output};
}

/* For gt_backend.any_strides. A first layer has too few channels to gain from being channels-last:
 * these are its images and filters, or 0 for any other op. */
enum { GT_FEW_CHANNELS = 4 };
unsigned gt_op_first_layer_operands(const gt_op *op);

/* Of any task that slides a window. */
gt_geometry gt_task_geometry(const gt_task *task);

/* Whether a convolution, or a gradient of one, only mixes the channels of each pixel. */
static inline bool gt_window_is_one_by_one(const int64_t *n) {
    return n[GT_KERNEL_H] * n[GT_KERNEL_W] * n[GT_STRIDE_H] * n[GT_STRIDE_W] * n[GT_GROUPS] == 1 &&
           n[GT_PAD_H] == 0 && n[GT_PAD_W] == 0;
}

/* Of a PAD or a PAD_GRAD: axis 0 runs down, and 1 across. */
static inline gt_pad_side gt_task_pad_side(const gt_task *task, int axis) {
    int plain = task->kind == GT_OP_PAD;
    return (gt_pad_side){(int)task->arg[plain].size[2 + axis],
                         (int)task->arg[!plain].size[2 + axis], (int)task->n[axis]};
}

#endif
