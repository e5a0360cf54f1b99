/* Calls into cuBLASLt and cuDNN. Plans are chosen once for each shape, and kept on disk. */
#ifndef GT_CUDA_LIBRARIES_H
#define GT_CUDA_LIBRARIES_H

#include "cuda/lane.h"
#include "kernels/attention.h"
#include "kernels/volume.h"

enum { GT_MAX_CANDIDATES = 16, GT_DNN_KEY_BYTES = 512 };

/* Dense channels-last tensors, named as in the forward pass. */
typedef struct {
    gt_op_kind kind;
    gt_dtype type;
    gt_geometry geometry;
    bool bias, relu, sums; /* fused into a forward convolution */
    int halvings;          /* see GT_HALVINGS */
    gt_time_axis time;     /* of a 3-D convolution; otherwise zeros */
} gt_conv_problem;

/* The ids of its tensors. The sums, floats, are of each channel of y. */
enum { GT_CONV_X = 1, GT_CONV_W, GT_CONV_Y, GT_CONV_BIAS, GT_CONV_SUMS, GT_CONV_SQUARES };

/* By tensor id; NULL for those that the graph lacks. */
typedef struct {
    void *at[32];
} gt_dnn_pointers;

typedef struct {
    void *handle; /* NULL if cuDNN has no engine for the problem */
    int64_t workspace_bytes;
    int64_t retry_room; /* see gt_cuda_before_planning; for a plan with no handle */
    int candidates;     /* above 1 while they have yet to be timed */
    void *others[GT_MAX_CANDIDATES];
    int64_t other_bytes[GT_MAX_CANDIDATES];
    char key[GT_DNN_KEY_BYTES];
} gt_dnn_plan;

/* The plan for a problem, among those that need at most `limit` bytes of workspace. Never NULL. */
gt_status gt_dnn_convolution(gt_cuda_lane *lane, const gt_conv_problem *problem, int64_t limit,
                             gt_dnn_plan **out);

/* Overwrites the result. The first call times the candidates. False if cuDNN refuses, and the plan
 * then has no handle. */
bool gt_dnn_run(gt_cuda_lane *lane, gt_dnn_plan *plan, const gt_dnn_pointers *pointers,
                void *workspace);

/* Whether the card's tensor cores can take an attention task's types, sizes and alignment. */
bool gt_cuda_attends_in_packs(const gt_cuda_lane *lane, const gt_task *task,
                              const gt_attention_problem *p);

/* cuDNN has no bfloat16 before compute capability 8.0, and there works on copies in float. */
gt_dtype gt_dnn_convolution_type(gt_dtype type, int capability);

/* Whether this version of cuDNN is free of the known faults in attention that could touch us.
 * `padded` is for lengths that are not whole tiles. */
bool gt_dnn_attention_is_sound(size_t version, int capability, bool padded);

/* Whether an attention task is one for cuDNN. Running it leaves *done false if that refuses. */
bool gt_dnn_may_attend(const gt_cuda_lane *lane, const gt_task *task);
gt_status gt_dnn_attend(gt_cuda_lane *lane, const gt_task *task, bool *done);

void gt_cuda_close_dnn(gt_cuda_lane *lane);
void gt_cuda_close_blas(gt_cuda_lane *lane);

#endif
