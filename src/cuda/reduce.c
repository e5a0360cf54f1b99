/* Launchers of the reductions along a dimension. */
#include <stdio.h>

#include "cuda/program.h"

/* Sets how many threads a block has side by side, each with `width` results. */
static void share_out(gt_reduce_arguments *arguments, int width) {
    int64_t across = GT_BLOCK, threads = arguments->results / width;
    int64_t narrowest = width >= 4 && arguments->length >= 256 ? 8 : 32; /* a cache line or so */
    while (across > 1 &&
           (arguments->inner == 1
                ? GT_BLOCK / across * 4 < arguments->length
                : across / 2 >= threads || (across > narrowest && arguments->length > 16)))
        across /= 2;
    arguments->across = (unsigned)across;
    arguments->blocks = GT_CEIL_DIV(threads, across);
}

/* Few results of great length are reduced in parts first, to occupy the card. */
static int64_t parts_for(const gt_reduce_arguments *arguments) {
    int64_t each = arguments->length / (GT_BLOCK / arguments->across);
    return GT_MAX(1, GT_MIN(1024 / arguments->blocks, each / 32));
}

/* For the pass that reduces the parts' results. */
static gt_reduce_arguments over_parts(int64_t results, int64_t parts, double divisor) {
    gt_reduce_arguments arguments = {results, parts, results, .divisor = divisor};
    share_out(&arguments, 1);
    return arguments;
}

static gt_status run_extreme(gt_cuda_lane *lane, const gt_task *task, gt_reduce_arguments arguments,
                             int width) {
    const gt_arg_extreme_views *op = task->arg_extreme;
    const char *type = gt_c_type(&op->in), *largest = task->n[0] ? "true" : "false";
    const gt_kernel *kernel;
    GT_TRY(gt_cuda_kernel(lane, &kernel, "reduce.cu", "gt_arg_extreme<%s, %s, %d>", type, largest,
                          width));
    int64_t parts = GT_MAX(parts_for(&arguments), GT_CEIL_DIV(arguments.length, INT32_MAX));
    char *in = op->in.data, *places = NULL;
    if (parts > 1) {
        int64_t bytes = arguments.results * parts * (int64_t)sizeof(gt_long);
        GT_TRY(gt_cuda_workspace(lane, 2 * bytes, &places));
        char *values = places ? places + bytes : NULL, *none = NULL;
        gt_vector found = {places, GT_I64};
        GT_TRY(GT_CUDA_RUN(lane, kernel, ((gt_grid){arguments.blocks * parts, GT_BLOCK, 0}),
                           &values, &found, &in, &arguments, &none));
        in = values;
        arguments = over_parts(arguments.results, parts, 1);
        GT_TRY(
            gt_cuda_kernel(lane, &kernel, "reduce.cu", "gt_arg_extreme<%s, %s, 1>", type, largest));
    }
    gt_vector indices = gt_vector_of(&op->indices);
    return GT_CUDA_RUN(lane, kernel, ((gt_grid){arguments.blocks, GT_BLOCK, 0}), &op->values.data,
                       &indices, &in, &arguments, &places);
}

static gt_status find_kernel(gt_cuda_lane *lane, gt_reduction reduction, const gt_view *in,
                             int width, const gt_kernel **out) {
    const gt_reduction_info *info = &gt_reductions[reduction];
    bool floating = gt_dtype_is_floating(in->type);
    char expression[96], source[768];
    snprintf(expression, sizeof expression, "gt_reduce_dim<Term_%s, %s, %d>", info->id,
             gt_c_type(in), width);
    if ((*out = gt_cuda_known_kernel(lane, expression)))
        return GT_OK;
    snprintf(source, sizeof source,
             "#include \"kernels/cuda/reduce.cu\"\nstruct Term_%s {\n  using By = %s;\n"
             "  GT_INLINE bool suits_floats(const gt_reduce_arguments &p) {\n"
             "    return %d && (float)p.k == p.k;\n  }\n"
             "  template <class real> GT_INLINE real of(real a, const gt_reduce_arguments &p) {\n"
             "    const real k0 = p.%s;\n    return %s;\n  }\n};\n",
             info->id, gt_combiner_type(reduction), info->combiner != GT_BY_PRODUCT,
             floating ? "k" : "whole_k", floating ? info->real_source : info->whole_source);
    return gt_cuda_add_kernel(lane, out, expression, source, expression);
}

gt_status gt_cuda_reduce_dim(gt_cuda_lane *lane, const gt_step *step) {
    const gt_task *task = step->task;
    gt_reduce_arguments arguments = {.results = task->n[1] * task->n[3],
                                     .length = task->n[2],
                                     .inner = task->n[3],
                                     .k = task->k[0].value,
                                     .divisor = task->k[1].value,
                                     .whole_k = task->k[0].whole};
    bool extreme = task->kind == GT_OP_ARG_EXTREME;
    const gt_view *in = extreme ? &task->arg_extreme->in : &task->reduce_dim->in;
    bool worth_vectors = in->count >= 1 << 18 && gt_dtype_is_floating(in->type);
    int width = worth_vectors ? gt_pack_width(task, in->type, arguments.inner) : 1;
    share_out(&arguments, width);
    if (extreme)
        return run_extreme(lane, task, arguments, width);
    const gt_kernel *kernel;
    GT_TRY(find_kernel(lane, (gt_reduction)task->n[0], in, width, &kernel));
    int64_t parts = parts_for(&arguments);
    gt_vector out = gt_vector_of(&task->arg[0]);
    if (parts < 2)
        return GT_CUDA_RUN(lane, kernel, ((gt_grid){arguments.blocks, GT_BLOCK, 0}), &out,
                           &in->data, &arguments);
    gt_vector partials = {NULL, gt_dtype_is_floating(in->type) ? GT_F64 : GT_I64};
    GT_TRY(gt_cuda_workspace(lane, parts * arguments.results * 8, (char **)&partials.data));
    arguments.divisor = 1;
    GT_TRY(GT_CUDA_RUN(lane, kernel, ((gt_grid){arguments.blocks * parts, GT_BLOCK, 0}), &partials,
                       &in->data, &arguments));
    arguments = over_parts(arguments.results, parts, task->k[1].value);
    GT_TRY(gt_cuda_kernel(lane, &kernel, "reduce.cu", "gt_reduce_dim<gt_itself<%s>, %s, 1>",
                          gt_combiner_type((gt_reduction)task->n[0]),
                          gt_dtypes[partials.type].c_name));
    return GT_CUDA_RUN(lane, kernel, ((gt_grid){arguments.blocks, GT_BLOCK, 0}), &out,
                       &partials.data, &arguments);
}
