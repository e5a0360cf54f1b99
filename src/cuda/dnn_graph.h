/* Describing graphs of operations to cuDNN, and turning its suggestions into plans. */
#ifndef GT_CUDA_DNN_GRAPH_H
#define GT_CUDA_DNN_GRAPH_H

#include <cudnn.h>

#include "cuda/libraries.h"

typedef cudnnBackendDescriptor_t gt_descriptor;

enum { GT_DNN_CONFIGS = 40, GT_DNN_OPERATIONS = 40 };

/* Owns the descriptors made through it, and remembers whether any call has failed. */
typedef struct {
    bool failed;
    int count, operation_count;
    gt_descriptor made[4 * GT_DNN_OPERATIONS + 4 * GT_DNN_CONFIGS], operations[GT_DNN_OPERATIONS];
} gt_dnn_builder;

gt_descriptor gt_dnn_create(gt_dnn_builder *b, cudnnBackendDescriptorType_t kind);
void gt_dnn_set(gt_dnn_builder *b, gt_descriptor d, cudnnBackendAttributeName_t name,
                cudnnBackendAttributeType_t type, int64_t count, const void *values);
void gt_dnn_attach(gt_dnn_builder *b, gt_descriptor d, cudnnBackendAttributeName_t name,
                   gt_descriptor other);
gt_descriptor gt_dnn_finish(gt_dnn_builder *b, gt_descriptor d);
/* Finishes an operation, and makes it part of the graph. */
void gt_dnn_add(gt_dnn_builder *b, gt_descriptor operation);

cudnnDataType_t gt_dnn_type(gt_dtype type);

typedef struct {
    int64_t size[5], stride[5]; /* with a last size of 0 for four dimensions */
    gt_descriptor starts; /* of each sample, in place of stride[0]: a "ragged" tensor. Or NULL. */
} gt_dnn_shape;

typedef enum { GT_DNN_STORED, GT_DNN_VIRTUAL, GT_DNN_ON_HOST } gt_dnn_place;

/* Ids count from 1. Saved plans hold them, so they must not change. */
gt_descriptor gt_dnn_tensor(gt_dnn_builder *b, int64_t id, cudnnDataType_t type, gt_dnn_shape shape,
                            gt_dnn_place place);

/* Adds y = f(inputs), which are three or end with NULL. Only GEN_INDEX uses the axis. */
void gt_dnn_pointwise(gt_dnn_builder *b, cudnnPointwiseMode_t mode, cudnnDataType_t math,
                      int64_t axis, const gt_descriptor *inputs, gt_descriptor y);

typedef struct {
    char key[GT_DNN_KEY_BYTES]; /* all that the choice of a plan depends on */
    void (*describe)(gt_dnn_builder *b, const void *problem);
    const void *problem;
    size_t problem_bytes; /* if `describe` needs no more than a copy of those; else 0 */
    gt_dtype type;
    int wanted;    /* suggestions to time */
    int64_t limit; /* of the workspace */
    bool compiles; /* the graph only has engines that compile, at about a second each */
    bool fallback; /* if nothing fast is suggested, a slow engine is still welcome */
} gt_dnn_request;

/* Fills the plan's candidates, most promising first. */
void gt_dnn_suggest(cudnnHandle_t handle, const gt_settings *settings,
                    const gt_dnn_request *request, gt_dnn_plan *out);

/* A plan as text that the caller frees, and back. Each gives NULL on failure. */
char *gt_dnn_save(void *plan, size_t *size);
void *gt_dnn_load(cudnnHandle_t handle, const char *text, size_t size, int64_t *workspace_bytes);

bool gt_dnn_execute(cudnnHandle_t handle, void *plan, const gt_dnn_pointers *pointers,
                    void *workspace);

/* ---- dnn.c ---- */

/* The plan for a request, from memory, from disk or anew. Never NULL. */
gt_status gt_dnn_find(gt_cuda_lane *lane, const gt_dnn_request *request, gt_dnn_plan **out);

#endif
