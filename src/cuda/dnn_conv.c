/* A convolution, and what is fused into it, as a graph for cuDNN. */
#include <math.h>
#include <stdio.h>

#include "cuda/dnn_graph.h"

/* Below this many multiplications, every engine takes about as long as a launch. */
#define WORTH_TUNING 0x1p24

enum { ID_RAW = GT_CONV_SQUARES + 1, ID_BIASED }; /* the virtual tensors */

/* Or volumes, if the time t is not 0. */
static gt_descriptor image(gt_dnn_builder *b, int64_t id, cudnnDataType_t type, int64_t n,
                           int64_t c, int64_t t, int64_t h, int64_t w) {
    gt_dnn_shape shape = {{n, c, h, w}, {h * w * c, 1, w * c, c}};
    if (t)
        shape = (gt_dnn_shape){{n, c, t, h, w}, {t * h * w * c, 1, h * w * c, w * c, c}};
    return gt_dnn_tensor(b, id, type, shape, id >= ID_RAW ? GT_DNN_VIRTUAL : GT_DNN_STORED);
}

static void add_statistics(gt_dnn_builder *b, gt_descriptor y, int64_t channels) {
    gt_descriptor op = gt_dnn_create(b, CUDNN_BACKEND_OPERATION_GEN_STATS_DESCRIPTOR);
    gt_dnn_set(b, op, CUDNN_ATTR_OPERATION_GENSTATS_MODE, CUDNN_TYPE_GENSTATS_MODE, 1,
               &(cudnnGenStatsMode_t){CUDNN_GENSTATS_SUM_SQSUM});
    gt_dnn_set(b, op, CUDNN_ATTR_OPERATION_GENSTATS_MATH_PREC, CUDNN_TYPE_DATA_TYPE, 1,
               &(cudnnDataType_t){CUDNN_DATA_FLOAT});
    gt_dnn_attach(b, op, CUDNN_ATTR_OPERATION_GENSTATS_XDESC, y);
    gt_dnn_attach(b, op, CUDNN_ATTR_OPERATION_GENSTATS_SUMDESC,
                  image(b, GT_CONV_SUMS, CUDNN_DATA_FLOAT, 1, channels, 0, 1, 1));
    gt_dnn_attach(b, op, CUDNN_ATTR_OPERATION_GENSTATS_SQSUMDESC,
                  image(b, GT_CONV_SQUARES, CUDNN_DATA_FLOAT, 1, channels, 0, 1, 1));
    gt_dnn_add(b, op);
}

static void add_convolution(gt_dnn_builder *b, const gt_conv_problem *problem, cudnnDataType_t math,
                            const gt_descriptor *xwy) {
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
    const gt_time_axis *time = &problem->time;
    int64_t axes = time->kernel ? 3 : 2, pads[] = {time->pad, g->pad_h, g->pad_w};
    int64_t strides[] = {time->stride, g->stride_h, g->stride_w};
    int64_t dilations[] = {time->dilation, g->dilation_h, g->dilation_w};
    gt_descriptor how = gt_dnn_create(b, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
    gt_dnn_set(b, how, CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &math);
    gt_dnn_set(b, how, CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, 1,
               &(cudnnConvolutionMode_t){CUDNN_CROSS_CORRELATION});
    gt_dnn_set(b, how, CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, 1, &axes);
    gt_dnn_set(b, how, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64, axes,
               pads + 3 - axes);
    gt_dnn_set(b, how, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64, axes,
               pads + 3 - axes);
    gt_dnn_set(b, how, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64, axes,
               strides + 3 - axes);
    gt_dnn_set(b, how, CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64, axes,
               dilations + 3 - axes);
    const cudnnBackendAttributeName_t *names = directions[problem->kind - GT_OP_CONV].names;
    gt_descriptor op = gt_dnn_create(b, directions[problem->kind - GT_OP_CONV].kind);
    for (int i = 0; i < 3; i++)
        gt_dnn_attach(b, op, names[i], xwy[i]);
    gt_dnn_attach(b, op, names[3], gt_dnn_finish(b, how));
    for (int i = 0; i < 2; i++) { /* alpha, and a beta of 0 */
        double factor = i == 0 ? ldexp(1, -problem->halvings) : 0;
        if (math == CUDNN_DATA_DOUBLE)
            gt_dnn_set(b, op, names[4 + i], CUDNN_TYPE_DOUBLE, 1, &factor);
        else
            gt_dnn_set(b, op, names[4 + i], CUDNN_TYPE_FLOAT, 1, &(float){(float)factor});
    }
    gt_dnn_add(b, op);
}

static void describe(gt_dnn_builder *b, const void *data) {
    const gt_conv_problem *problem = data;
    const gt_geometry *g = &problem->geometry;
    cudnnDataType_t type = gt_dnn_type(problem->type),
                    math = gt_dnn_type(gt_dtype_math(problem->type));
#define OUTPUT(id, type)                                                                           \
    image(b, id, type, g->images, g->out_c, problem->time.out, g->out_h, g->out_w)
    gt_descriptor y = OUTPUT(GT_CONV_Y, type);
    gt_descriptor xwy[] = {
        image(b, GT_CONV_X, type, g->images, g->in_c, problem->time.in, g->in_h, g->in_w),
        image(b, GT_CONV_W, type, g->out_c, g->in_c / g->groups, problem->time.kernel, g->kernel_h,
              g->kernel_w),
        problem->bias || problem->relu ? OUTPUT(ID_RAW, math) : y};
    add_convolution(b, problem, math, xwy);
    gt_descriptor last = xwy[2];
    if (problem->bias) {
        gt_descriptor terms[3] = {
            last, image(b, GT_CONV_BIAS, type, 1, g->out_c, problem->time.kernel > 0, 1, 1)};
        last = problem->relu ? OUTPUT(ID_BIASED, math) : y;
        gt_dnn_pointwise(b, CUDNN_POINTWISE_ADD, math, 0, terms, last);
    }
    if (problem->relu)
        gt_dnn_pointwise(b, CUDNN_POINTWISE_RELU_FWD, math, 0, (gt_descriptor[3]){last}, y);
    if (problem->sums)
        add_statistics(b, y, g->out_c);
}

/* How many of cuDNN's suggestions to time. The best is often far down their list. */
static int candidates_for(const gt_cuda_lane *lane, const gt_conv_problem *problem) {
    const gt_geometry *g = &problem->geometry;
    const gt_settings *settings = &lane->base.ctx->settings;
    double work = (double)g->images * g->out_h * g->out_w * g->out_c * g->in_c * g->kernel_h *
                  g->kernel_w * GT_MAX(1, (double)problem->time.out * problem->time.kernel);
    return !settings->tune || settings->deterministic || work < WORTH_TUNING ? 1
                                                                             : GT_MAX_CANDIDATES;
}

gt_status gt_dnn_convolution(gt_cuda_lane *lane, const gt_conv_problem *problem, int64_t limit,
                             gt_dnn_plan **out) {
    const gt_geometry *g = &problem->geometry;
    const gt_settings *settings = &lane->base.ctx->settings;
    /* A fused convolution falls back to a plain one instead. */
    gt_dnn_request request = {.describe = describe,
                              .problem = problem,
                              .problem_bytes = sizeof *problem,
                              .type = problem->type,
                              .wanted = candidates_for(lane, problem),
                              .limit = limit,
                              .fallback = !(problem->bias || problem->relu || problem->sums)};
    snprintf(request.key, sizeof request.key,
             "cudnn %zu %.100s %s %s%s%s x %lld,%d,%d,%d w %d,%d,%d s %d,%d p %d,%d d %d,%d g %d "
             "t %d,%d,%d,%d,%d %d%d%d %lld /%d",
             cudnnGetVersion(), lane->gpu->card.name, gt_dtypes[problem->type].name,
             gt_op_infos[problem->kind].name, problem->bias ? "+bias" : "",
             problem->relu   ? "+relu"
             : problem->sums ? "+sums"
                             : "",
             g->images, g->in_c, g->in_h, g->in_w, g->out_c, g->kernel_h, g->kernel_w, g->stride_h,
             g->stride_w, g->pad_h, g->pad_w, g->dilation_h, g->dilation_w, g->groups,
             problem->time.in, problem->time.kernel, problem->time.stride, problem->time.pad,
             problem->time.dilation, settings->tf32_layers && problem->type == GT_F32,
             settings->deterministic, request.wanted, (long long)limit, problem->halvings);
    return gt_dnn_find(lane, &request, out);
}
