/* Describing a convolution to cuDNN's graph API, and turning its suggestions into plans. */
#include "cuda/dnn_graph.h"

#include <stdlib.h>

typedef cudnnBackendDescriptor_t descriptor;

/* Tensor ids. Saved plans hold them, so they must not change. */
enum { ID_X = 1, ID_W, ID_Y, ID_BIAS, ID_SUMS, ID_SQUARES, ID_RAW, ID_BIASED };
enum { MAX_CONFIGS = 40 };

/* Owns the descriptors made through it, and remembers whether any call has failed. */
typedef struct {
    bool failed;
    int count;
    descriptor made[24 + 4 * MAX_CONFIGS];
} builder;

static descriptor create(builder *b, cudnnBackendDescriptorType_t kind) {
    descriptor made = NULL;
    if (b->count < GT_COUNT(b->made) &&
        cudnnBackendCreateDescriptor(kind, &made) == CUDNN_STATUS_SUCCESS)
        return b->made[b->count++] = made;
    b->failed = true;
    return NULL;
}

static void set(builder *b, descriptor d, cudnnBackendAttributeName_t name,
                cudnnBackendAttributeType_t type, int64_t count, const void *values) {
    b->failed =
        b->failed || cudnnBackendSetAttribute(d, name, type, count, values) != CUDNN_STATUS_SUCCESS;
}

static void attach(builder *b, descriptor d, cudnnBackendAttributeName_t name, descriptor other) {
    set(b, d, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &other);
}

static descriptor finish(builder *b, descriptor d) {
    b->failed = b->failed || cudnnBackendFinalize(d) != CUDNN_STATUS_SUCCESS;
    return d;
}

static void dispose(builder *b) {
    while (b->count > 0)
        cudnnBackendDestroyDescriptor(b->made[--b->count]);
}

static descriptor image(builder *b, int64_t id, cudnnDataType_t type, int64_t n, int64_t c,
                        int64_t h, int64_t w) {
    descriptor d = create(b, CUDNN_BACKEND_TENSOR_DESCRIPTOR);
    set(b, d, CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, 1, &id);
    set(b, d, CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &type);
    set(b, d, CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, 4, (int64_t[]){n, c, h, w});
    set(b, d, CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, 4, (int64_t[]){h * w * c, 1, w * c, c});
    set(b, d, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, 1, &(int64_t){16});
    set(b, d, CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, 1, &(bool){id >= ID_RAW});
    return finish(b, d);
}

static descriptor pointwise(builder *b, cudnnPointwiseMode_t mode, cudnnDataType_t math,
                            descriptor x, descriptor other, descriptor y) {
    descriptor how = create(b, CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
    set(b, how, CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, 1, &mode);
    set(b, how, CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, 1, &math);
    set(b, how, CUDNN_ATTR_POINTWISE_NAN_PROPAGATION, CUDNN_TYPE_NAN_PROPOGATION, 1,
        &(cudnnNanPropagation_t){CUDNN_PROPAGATE_NAN});
    descriptor op = create(b, CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
    attach(b, op, CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, finish(b, how));
    attach(b, op, CUDNN_ATTR_OPERATION_POINTWISE_XDESC, x);
    if (other)
        attach(b, op, CUDNN_ATTR_OPERATION_POINTWISE_BDESC, other);
    attach(b, op, CUDNN_ATTR_OPERATION_POINTWISE_YDESC, y);
    return finish(b, op);
}

static descriptor statistics(builder *b, descriptor y, int64_t channels) {
    descriptor op = create(b, CUDNN_BACKEND_OPERATION_GEN_STATS_DESCRIPTOR);
    set(b, op, CUDNN_ATTR_OPERATION_GENSTATS_MODE, CUDNN_TYPE_GENSTATS_MODE, 1,
        &(cudnnGenStatsMode_t){CUDNN_GENSTATS_SUM_SQSUM});
    set(b, op, CUDNN_ATTR_OPERATION_GENSTATS_MATH_PREC, CUDNN_TYPE_DATA_TYPE, 1,
        &(cudnnDataType_t){CUDNN_DATA_FLOAT});
    attach(b, op, CUDNN_ATTR_OPERATION_GENSTATS_XDESC, y);
    attach(b, op, CUDNN_ATTR_OPERATION_GENSTATS_SUMDESC,
           image(b, ID_SUMS, CUDNN_DATA_FLOAT, 1, channels, 1, 1));
    attach(b, op, CUDNN_ATTR_OPERATION_GENSTATS_SQSUMDESC,
           image(b, ID_SQUARES, CUDNN_DATA_FLOAT, 1, channels, 1, 1));
    return finish(b, op);
}

static descriptor convolution(builder *b, const gt_conv_problem *problem, cudnnDataType_t math,
                              const descriptor *xwy) {
#define ATTRIBUTES(op, x, w, y)                                                                    \
    {                                                                                              \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##op##_##x, CUDNN_ATTR_OPERATION_CONVOLUTION_##op##_##w,  \
            CUDNN_ATTR_OPERATION_CONVOLUTION_##op##_##y,                                           \
            CUDNN_ATTR_OPERATION_CONVOLUTION_##op##_CONV_DESC,                                     \
            CUDNN_ATTR_OPERATION_CONVOLUTION_##op##_ALPHA,                                         \
            CUDNN_ATTR_OPERATION_CONVOLUTION_##op##_BETA                                           \
    }
    static const struct {
        cudnnBackendDescriptorType_t kind;
        cudnnBackendAttributeName_t names[6];
    } directions[] = {
        {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR, ATTRIBUTES(FORWARD, X, W, Y)},
        {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
         ATTRIBUTES(BWD_DATA, DX, W, DY)},
        {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
         ATTRIBUTES(BWD_FILTER, X, DW, DY)},
    };
    const gt_geometry *g = &problem->geometry;
    int64_t pads[] = {g->pad_h, g->pad_w};
    descriptor how = create(b, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
    set(b, how, CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &math);
    set(b, how, CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, 1,
        &(cudnnConvolutionMode_t){CUDNN_CROSS_CORRELATION});
    set(b, how, CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, 1, &(int64_t){2});
    set(b, how, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64, 2, pads);
    set(b, how, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64, 2, pads);
    set(b, how, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64, 2,
        (int64_t[]){g->stride_h, g->stride_w});
    set(b, how, CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64, 2,
        (int64_t[]){g->dilation_h, g->dilation_w});
    const cudnnBackendAttributeName_t *names = directions[problem->kind - GT_OP_CONV].names;
    descriptor op = create(b, directions[problem->kind - GT_OP_CONV].kind);
    for (int i = 0; i < 3; i++)
        attach(b, op, names[i], xwy[i]);
    attach(b, op, names[3], finish(b, how));
    for (int i = 0; i < 2; i++) { /* alpha is 1 and beta 0 */
        if (math == CUDNN_DATA_DOUBLE)
            set(b, op, names[4 + i], CUDNN_TYPE_DOUBLE, 1, &(double){i == 0});
        else
            set(b, op, names[4 + i], CUDNN_TYPE_FLOAT, 1, &(float){i == 0});
    }
    return finish(b, op);
}

static descriptor operation_graph(builder *b, cudnnHandle_t handle,
                                  const gt_conv_problem *problem) {
    static const cudnnDataType_t types[GT_DTYPE_COUNT] = {[GT_F16] = CUDNN_DATA_HALF,
                                                          [GT_BF16] = CUDNN_DATA_BFLOAT16,
                                                          [GT_F32] = CUDNN_DATA_FLOAT,
                                                          [GT_F64] = CUDNN_DATA_DOUBLE};
    const gt_geometry *g = &problem->geometry;
    cudnnDataType_t type = types[problem->type], math = types[gt_dtype_math(problem->type)];
#define OUTPUT(id, type) image(b, id, type, g->images, g->out_c, g->out_h, g->out_w)
    descriptor y = OUTPUT(ID_Y, type), ops[4];
    descriptor xwy[] = {
        image(b, ID_X, type, g->images, g->in_c, g->in_h, g->in_w),
        image(b, ID_W, type, g->out_c, g->in_c / g->groups, g->kernel_h, g->kernel_w),
        problem->bias || problem->relu ? OUTPUT(ID_RAW, math) : y};
    int count = 0;
    ops[count++] = convolution(b, problem, math, xwy);
    descriptor last = xwy[2];
    if (problem->bias) {
        last = problem->relu ? OUTPUT(ID_BIASED, math) : y;
        ops[count++] = pointwise(b, CUDNN_POINTWISE_ADD, math, xwy[2],
                                 image(b, ID_BIAS, type, 1, g->out_c, 1, 1), last);
    }
    if (problem->relu)
        ops[count++] = pointwise(b, CUDNN_POINTWISE_RELU_FWD, math, last, NULL, y);
    if (problem->sums)
        ops[count++] = statistics(b, y, g->out_c);
    descriptor graph = create(b, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
    set(b, graph, CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR, count, ops);
    set(b, graph, CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, 1, &handle);
    return finish(b, graph);
}

/* Engines that compile take a second each. Others are less exact than the settings allow. */
static bool is_acceptable(builder *b, descriptor config, const gt_settings *settings,
                          gt_dtype type) {
    descriptor engine = create(b, CUDNN_BACKEND_ENGINE_DESCRIPTOR);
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
    if (type == GT_F32 && !settings->tf32)
        refused |= 1U << CUDNN_NUMERICAL_NOTE_TENSOR_CORE;
    if (settings->deterministic)
        refused |= 1U << CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC;
    bool good = true;
    for (int i = 0; i < behaviours; i++)
        good &= behaviour[i] != CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION;
    for (int i = 0; i < notes; i++)
        good &= !(refused >> numerics[i] & 1);
    return good;
}

/* A plan from an engine configuration or from saved text. */
static descriptor make_plan(cudnnHandle_t handle, descriptor config, const char *text, size_t size,
                            int64_t *workspace_bytes) {
    builder b = {0};
    int64_t one;
    descriptor plan = create(&b, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    if (text)
        set(&b, plan, CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, (int64_t)size,
            text);
    else
        attach(&b, plan, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, config);
    set(&b, plan, CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, 1, &handle);
    finish(&b, plan);
    if (!b.failed &&
        cudnnBackendGetAttribute(plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64,
                                 1, &one, workspace_bytes) == CUDNN_STATUS_SUCCESS)
        return plan;
    dispose(&b);
    return NULL;
}

int gt_dnn_suggest(cudnnHandle_t handle, const gt_settings *settings,
                   const gt_conv_problem *problem, int64_t workspace_limit, int wanted,
                   void **plans, int64_t *workspace_bytes) {
    static const cudnnBackendHeurMode_t modes[] = {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK};
    builder b = {0};
    descriptor graph = operation_graph(&b, handle, problem);
    int found = 0, mode_count = problem->bias || problem->relu || problem->sums
                                    ? 1
                                    : 2; /* plain is their fallback */
    for (int m = 0; m < mode_count && found == 0 && !b.failed; m++) {
        descriptor heuristic = create(&b, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR),
                   configs[MAX_CONFIGS];
        attach(&b, heuristic, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph);
        set(&b, heuristic, CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, 1, &modes[m]);
        finish(&b, heuristic);
        for (int i = 0; i < MAX_CONFIGS; i++)
            configs[i] = create(&b, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
        int64_t count = 0;
        if (b.failed ||
            cudnnBackendGetAttribute(heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                     CUDNN_TYPE_BACKEND_DESCRIPTOR, MAX_CONFIGS, &count, configs))
            continue;
        for (int i = 0; i < GT_MIN(count, MAX_CONFIGS) && found < wanted; i++) {
            descriptor plan = is_acceptable(&b, configs[i], settings, problem->type)
                                  ? make_plan(handle, configs[i], NULL, 0, &workspace_bytes[found])
                                  : NULL;
            if (plan && workspace_bytes[found] <= workspace_limit)
                plans[found++] = plan;
            else if (plan)
                cudnnBackendDestroyDescriptor(plan);
        }
    }
    dispose(&b);
    return found;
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

bool gt_dnn_execute(cudnnHandle_t handle, void *plan, const gt_conv_pointers *pointers,
                    void *workspace) {
    void *addresses[] = {pointers->x,    pointers->w,    pointers->y,
                         pointers->bias, pointers->sums, pointers->squares};
    int64_t ids[GT_COUNT(addresses)], count = 0;
    for (int i = 0; i < GT_COUNT(addresses); i++) {
        if (addresses[i]) {
            ids[count] = ID_X + i;
            addresses[count++] = addresses[i];
        }
    }
    builder b = {0};
    descriptor pack = create(&b, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    set(&b, pack, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, count, ids);
    set(&b, pack, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, count, addresses);
    set(&b, pack, CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, 1, &workspace);
    finish(&b, pack);
    bool good = !b.failed && cudnnBackendExecute(handle, plan, pack) == CUDNN_STATUS_SUCCESS;
    dispose(&b);
    return good;
}
