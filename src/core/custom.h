/* Ops that users add: those of gtrun_register, and the kernels of gt.kernel. */
#ifndef GT_CORE_CUSTOM_H
#define GT_CORE_CUSTOM_H

#include "core/op.h"
#include "gtrun/gtrun.h"

typedef struct {
    char name[32];
    gt_access access; /* a tensor's; 0 for a number */
    gt_dtype type;    /* unless generic */
    bool generic;     /* of the type that the call's first generic tensor has */
    bool optional, is_unsigned, is_boolean;
} gt_parameter;

/* It outlives the queues and graphs of the one context that uses it. */
typedef struct {
    const char *name, *source, *kernel; /* the last two may be NULL */
    void (*prepare)(struct lua_State *, gt_tensor *const *, const double *, gtrun_launch *);
    const char *(*cpu)(const gtrun_arguments *);
    bool raw;     /* the kernel takes the parameters themselves, and not a gtrun_arguments */
    bool generic; /* the kernel is a template */
    gt_op_kind kind;
    int parameter_count, tensor_count;
    gt_parameter parameters[GT_MAX_OPERANDS + GT_MAX_SCALARS];
    uint64_t compiled[GT_DTYPE_COUNT]; /* by generic type: the Cuda devices, as bits */
} gt_custom;

/* The integers of a custom op's task. */
enum {
    GT_CUSTOM_ADDRESS, /* of its gt_custom */
    GT_CUSTOM_TYPE,    /* the generic one */
    GT_CUSTOM_BLOCKS,
    GT_CUSTOM_THREADS = GT_CUSTOM_BLOCKS + 3,
    GT_CUSTOM_SHARED = GT_CUSTOM_THREADS + 3,
};

static inline const gt_custom *gt_custom_of(const gt_task *task) {
    return (const gt_custom *)(intptr_t)task->n[GT_CUSTOM_ADDRESS];
}

/* Sets the op's kind, which it shares with all the process's ops that use their tensors alike. */
gt_status gt_custom_choose_kind(gt_context *ctx, gt_custom *custom);

void gt_custom_arguments(const gt_task *task, gtrun_arguments *out);

#endif
