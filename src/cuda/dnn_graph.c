/* Describing graphs of operations to cuDNN, and turning its suggestions into plans. */
#include "cuda/dnn_graph.h"

#include <stdlib.h>

gt_descriptor gt_dnn_create(gt_dnn_builder *b, cudnnBackendDescriptorType_t kind) {
    gt_descriptor made = NULL;
    if (b->count < GT_COUNT(b->made) &&
        cudnnBackendCreateDescriptor(kind, &made) == CUDNN_STATUS_SUCCESS)
        return b->made[b->count++] = made;
    b->failed = true;
    return NULL;
}

void gt_dnn_set(gt_dnn_builder *b, gt_descriptor d, cudnnBackendAttributeName_t name,
                cudnnBackendAttributeType_t type, int64_t count, const void *values) {
    b->failed =
        b->failed || cudnnBackendSetAttribute(d, name, type, count, values) != CUDNN_STATUS_SUCCESS;
}

void gt_dnn_attach(gt_dnn_builder *b, gt_descriptor d, cudnnBackendAttributeName_t name,
                   gt_descriptor other) {
    gt_dnn_set(b, d, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &other);
}

gt_descriptor gt_dnn_finish(gt_dnn_builder *b, gt_descriptor d) {
    b->failed = b->failed || cudnnBackendFinalize(d) != CUDNN_STATUS_SUCCESS;
    return d;
}

static void dispose(gt_dnn_builder *b) {
    while (b->count > 0)
        cudnnBackendDestroyDescriptor(b->made[--b->count]);
}

void gt_dnn_add(gt_dnn_builder *b, gt_descriptor operation) {
    b->failed |= b->operation_count == GT_DNN_OPERATIONS;
    if (!b->failed)
        b->operations[b->operation_count++] = gt_dnn_finish(b, operation);
}

cudnnDataType_t gt_dnn_type(gt_dtype type) {
    static const cudnnDataType_t types[GT_DTYPE_COUNT] = {[GT_F16] = CUDNN_DATA_HALF,
                                                          [GT_BF16] = CUDNN_DATA_BFLOAT16,
                                                          [GT_F32] = CUDNN_DATA_FLOAT,
                                                          [GT_F64] = CUDNN_DATA_DOUBLE};
    return types[type];
}

gt_descriptor gt_dnn_tensor(gt_dnn_builder *b, int64_t id, cudnnDataType_t type, gt_dnn_shape shape,
                            gt_dnn_place place) {
    gt_descriptor d = gt_dnn_create(b, CUDNN_BACKEND_TENSOR_DESCRIPTOR);
    int rank = shape.size[4] ? 5 : 4;
    gt_dnn_set(b, d, CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, 1, &id);
    gt_dnn_set(b, d, CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &type);
    gt_dnn_set(b, d, CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, rank, shape.size);
    gt_dnn_set(b, d, CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, rank, shape.stride);
    gt_dnn_set(b, d, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, 1, &(int64_t){16});
    gt_dnn_set(b, d, CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, 1,
               &(bool){place == GT_DNN_VIRTUAL});
    gt_dnn_set(b, d, CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, 1,
               &(bool){place == GT_DNN_ON_HOST});
    if (shape.starts)
        gt_dnn_attach(b, d, CUDNN_ATTR_TENSOR_RAGGED_OFFSET_DESC, shape.starts);
    return gt_dnn_finish(b, d);
}

void gt_dnn_pointwise(gt_dnn_builder *b, cudnnPointwiseMode_t mode, cudnnDataType_t math,
                      int64_t axis, const gt_descriptor *inputs, gt_descriptor y) {
    static const cudnnBackendAttributeName_t names[] = {CUDNN_ATTR_OPERATION_POINTWISE_XDESC,
                                                        CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
                                                        CUDNN_ATTR_OPERATION_POINTWISE_TDESC};
    gt_descriptor how = gt_dnn_create(b, CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
    gt_dnn_set(b, how, CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, 1, &mode);
    gt_dnn_set(b, how, CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, 1, &math);
    if (mode == CUDNN_POINTWISE_RELU_FWD)
        gt_dnn_set(b, how, CUDNN_ATTR_POINTWISE_NAN_PROPAGATION, CUDNN_TYPE_NAN_PROPOGATION, 1,
                   &(cudnnNanPropagation_t){CUDNN_PROPAGATE_NAN});
    if (mode == CUDNN_POINTWISE_GEN_INDEX)
        gt_dnn_set(b, how, CUDNN_ATTR_POINTWISE_AXIS, CUDNN_TYPE_INT64, 1, &axis);
    gt_descriptor op = gt_dnn_create(b, CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
    gt_dnn_attach(b, op, CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, gt_dnn_finish(b, how));
    for (int i = 0; i < GT_COUNT(names) && inputs[i]; i++)
        gt_dnn_attach(b, op, names[i], inputs[i]);
    gt_dnn_attach(b, op, CUDNN_ATTR_OPERATION_POINTWISE_YDESC, y);
    gt_dnn_add(b, op);
}

/* Engines that compile take a second each. Others are less exact than the settings allow. */
static bool is_acceptable(gt_dnn_builder *b, gt_descriptor config, const gt_settings *settings,
                          const gt_dnn_request *request) {
    gt_descriptor engine = gt_dnn_create(b, CUDNN_BACKEND_ENGINE_DESCRIPTOR);
    cudnnBackendBehaviorNote_t behaviour[16];
    cudnnBackendNumericalNote_t numerics[16];
    int64_t one, behaviours = 0, notes = 0;
    if (!engine || cudnnBackendGetAttribute(config, CUDNN_ATTR_ENGINECFG_ENGINE,
                                            CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &one, &engine))
        return false;
    cudnnBackendGetAttribute(engine, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE,
                             GT_COUNT(behaviour), &behaviours, behaviour);
    cudnnBackendGetAttribute(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                             GT_COUNT(numerics), &notes, numerics);
    unsigned refused = 1U << CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS |
                       1U << CUDNN_NUMERICAL_NOTE_FFT |
                       1U << CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION |
                       1U << CUDNN_NUMERICAL_NOTE_WINOGRAD;
    if (request->type == GT_F32 && !settings->tf32_layers)
        refused |= 1U << CUDNN_NUMERICAL_NOTE_TENSOR_CORE;
    if (request->compiles) /* such a graph spells out its own precision */
        refused = 0;
    if (settings->deterministic)
        refused |= 1U << CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC;
    bool good = true;
    for (int i = 0; i < behaviours; i++)
        good &= request->compiles || behaviour[i] != CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION;
    for (int i = 0; i < notes; i++)
        good &= !(refused >> numerics[i] & 1);
    return good;
}

/* A plan from an engine configuration or from saved text. */
static gt_descriptor make_plan(cudnnHandle_t handle, gt_descriptor config, const char *text,
                               size_t size, int64_t *workspace_bytes) {
    gt_dnn_builder b = {0};
    int64_t one;
    gt_descriptor plan = gt_dnn_create(&b, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    if (text)
        gt_dnn_set(&b, plan, CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION, CUDNN_TYPE_CHAR,
                   (int64_t)size, text);
    else
        gt_dnn_attach(&b, plan, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, config);
    gt_dnn_set(&b, plan, CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, 1, &handle);
    gt_dnn_finish(&b, plan);
    if (!b.failed &&
        cudnnBackendGetAttribute(plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64,
                                 1, &one, workspace_bytes) == CUDNN_STATUS_SUCCESS)
        return plan;
    dispose(&b);
    return NULL;
}

/* At making a plan. */
typedef struct {
    cudnnHandle_t handle;
    gt_descriptor config, plan;
    int64_t workspace_bytes;
    CUcontext context;
    pthread_t thread;
    bool apart;
} attempt;

static void *make_attempt(void *data) {
    attempt *a = data;
    gt_driver.set_context(a->context);
    a->plan = make_plan(a->handle, a->config, NULL, 0, &a->workspace_bytes);
    return NULL;
}

/* Plans that compile are made side by side. They may share the handle, as nothing is launched. */
static void make_attempts(attempt *attempts, int count, bool compile) {
    for (attempt *a = attempts; a < attempts + count; a++) {
        gt_driver.get_context(&a->context);
        a->apart = compile && a + 1 < attempts + count &&
                   pthread_create(&a->thread, NULL, make_attempt, a) == 0;
        if (!a->apart)
            make_attempt(a);
    }
    for (attempt *a = attempts; a < attempts + count; a++)
        if (a->apart)
            pthread_join(a->thread, NULL);
}

void gt_dnn_suggest(cudnnHandle_t handle, const gt_settings *settings,
                    const gt_dnn_request *request, gt_dnn_plan *out) {
    static const cudnnBackendHeurMode_t modes[] = {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK};
    gt_dnn_builder b = {0};
    request->describe(&b, request->problem);
    gt_descriptor graph = gt_dnn_create(&b, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
    gt_dnn_set(&b, graph, CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR,
               b.operation_count, b.operations);
    gt_dnn_set(&b, graph, CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, 1, &handle);
    gt_dnn_finish(&b, graph);
    int found = 0;
    for (int m = 0; m < 1 + request->fallback && found == 0 && !b.failed; m++) {
        gt_descriptor heuristic = gt_dnn_create(&b, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR),
                      configs[GT_DNN_CONFIGS];
        gt_dnn_attach(&b, heuristic, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph);
        gt_dnn_set(&b, heuristic, CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, 1, &modes[m]);
        gt_dnn_finish(&b, heuristic);
        for (int i = 0; i < GT_DNN_CONFIGS; i++)
            configs[i] = gt_dnn_create(&b, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
        int64_t count = 0;
        if (b.failed || cudnnBackendGetAttribute(heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                                 CUDNN_TYPE_BACKEND_DESCRIPTOR, GT_DNN_CONFIGS,
                                                 &count, configs))
            continue;
        for (int next = 0; next < GT_MIN(count, GT_DNN_CONFIGS) && found < request->wanted;) {
            attempt attempts[GT_MAX_CANDIDATES];
            int tried = 0;
            for (; next < GT_MIN(count, GT_DNN_CONFIGS) && found + tried < request->wanted; next++)
                if (is_acceptable(&b, configs[next], settings, request))
                    attempts[tried++] = (attempt){handle, configs[next]};
            make_attempts(attempts, tried, request->compiles);
            for (const attempt *made = attempts; made < attempts + tried; made++) {
                if (made->plan && made->workspace_bytes <= request->limit) {
                    out->other_bytes[found] = made->workspace_bytes;
                    out->others[found++] = made->plan;
                } else if (made->plan) {
                    cudnnBackendDestroyDescriptor(made->plan);
                }
            }
        }
    }
    dispose(&b);
    out->candidates = found;
}

char *gt_dnn_save(void *plan, size_t *size) {
    int64_t length = 0;
    cudnnBackendAttributeName_t name = CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION;
    if (cudnnBackendGetAttribute(plan, name, CUDNN_TYPE_CHAR, 0, &length, NULL) || length < 1)
        return NULL;
    char *text = malloc((size_t)length);
    if (text && cudnnBackendGetAttribute(plan, name, CUDNN_TYPE_CHAR, length, &length, text)) {
        free(text);
        return NULL;
    }
    *size = (size_t)length;
    return text;
}

void *gt_dnn_load(cudnnHandle_t handle, const char *text, size_t size, int64_t *workspace_bytes) {
    return make_plan(handle, NULL, text, size, workspace_bytes);
}

bool gt_dnn_execute(cudnnHandle_t handle, void *plan, const gt_dnn_pointers *pointers,
                    void *workspace) {
    void *addresses[GT_COUNT(pointers->at)];
    int64_t ids[GT_COUNT(addresses)], count = 0;
    for (int id = 1; id < GT_COUNT(addresses); id++) {
        if (pointers->at[id]) {
            ids[count] = id;
            addresses[count++] = pointers->at[id];
        }
    }
    gt_dnn_builder b = {0};
    gt_descriptor pack = gt_dnn_create(&b, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    gt_dnn_set(&b, pack, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, count, ids);
    gt_dnn_set(&b, pack, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, count,
               addresses);
    gt_dnn_set(&b, pack, CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, 1, &workspace);
    gt_dnn_finish(&b, pack);
    bool good = !b.failed && cudnnBackendExecute(handle, plan, pack) == CUDNN_STATUS_SUCCESS;
    dispose(&b);
    return good;
}
