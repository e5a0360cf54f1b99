/* Describing a convolution to cuDNN's graph API, and turning its suggestions into plans. */
#ifndef GT_CUDA_DNN_GRAPH_H
#define GT_CUDA_DNN_GRAPH_H

#include <cudnn.h>

#include "cuda/libraries.h"

/* Fills `plans` with up to `wanted` of them, most promising first, and returns how many. */
int gt_dnn_suggest(cudnnHandle_t handle, const gt_settings *settings,
                   const gt_conv_problem *problem, int64_t workspace_limit, int wanted,
                   void **plans, int64_t *workspace_bytes);

/* A plan as text that the caller frees, and back. Each gives NULL on failure. */
char *gt_dnn_save(void *plan, size_t *size);
void *gt_dnn_load(cudnnHandle_t handle, const char *text, size_t size, int64_t *workspace_bytes);

bool gt_dnn_execute(cudnnHandle_t handle, void *plan, const gt_conv_pointers *pointers,
                    void *workspace);

#endif
