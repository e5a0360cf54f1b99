/* Calls into cuBLASLt and cuDNN. Plans are chosen once for each shape, and kept on disk. */
#ifndef GT_CUDA_LIBRARIES_H
#define GT_CUDA_LIBRARIES_H

#include "cuda/lane.h"

enum { GT_MAX_CANDIDATES = 16 };

/* Dense channels-last tensors, named as in the forward pass. */
typedef struct {
    gt_op_kind kind;
    gt_dtype type;
    gt_geometry geometry;
    bool bias, relu, sums; /* fused into a forward convolution */
} gt_conv_problem;

typedef struct {
    void *x, *w, *y, *bias;
    float *sums, *squares; /* of each channel of y */
} gt_conv_pointers;

typedef struct {
    void *handle; /* NULL if cuDNN has no engine for the problem */
    int64_t workspace_bytes;
    int candidates; /* above 1 while they have yet to be timed */
    void *others[GT_MAX_CANDIDATES];
    int64_t other_bytes[GT_MAX_CANDIDATES];
} gt_conv_plan;

/* The plan for a problem, among those that need at most `limit` bytes of workspace. Never NULL. */
gt_status gt_dnn_plan(gt_cuda_lane *lane, const gt_conv_problem *problem, int64_t limit,
                      gt_conv_plan **out);

/* Overwrites the result. The first call times the candidates. False if cuDNN refuses. */
bool gt_dnn_run(gt_cuda_lane *lane, const gt_conv_problem *problem, int64_t limit,
                gt_conv_plan *plan, const gt_conv_pointers *pointers, void *workspace);

void gt_cuda_close_dnn(gt_cuda_lane *lane);
void gt_cuda_close_blas(gt_cuda_lane *lane);

#endif
