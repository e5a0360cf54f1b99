/* Matrix products on a GPU: cuBLASLt, or a plain kernel for integers and what it refuses. */
#include <cublasLt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cuda/libraries.h"
#include "cuda/matvec.h"
#include "cuda/program.h"
#include "system/disk_cache.h"

#define WORTH_TUNING 0x1p17 /* multiplications */
enum { CANDIDATES = 8, WORKSPACE_LIMIT = 32 << 20 };

/* A matrix as cuBLAS sees it: column-major, and perhaps to be transposed. */
typedef struct {
    char *data;
    int64_t rows, columns, leading, batch_stride; /* as it lies in memory */
    bool transposed;
    uint32_t alignment;
} operand;

typedef struct {
    gt_cuda_lane *lane;
    const gt_task *task;
    operand a, b, c;
    int32_t batches;
    const char *bias;
    bool tf32, overwrites;
    uint32_t epilogue;
    const char *residual; /* added in place of what c holds, and laid out like c */
    char *raw;            /* a GELU's input, likewise */
    uint64_t limit;       /* of the workspace */
} product;

typedef struct {
    bool usable;
    int64_t retry_room; /* see gt_cuda_before_planning */
    cublasLtMatmulDesc_t operation;
    cublasLtMatrixLayout_t layouts[3];
    cublasLtMatmulHeuristicResult_t choice;
    int sizes; /* only in the notes of keeps_changing, which hold nothing else */
} product_plan;

static gt_matrices matrices_of(const gt_view *view) {
    return (gt_matrices){view->data, view->dim == 3 ? view->stride[0] : 0,
                         view->stride[view->dim - 2], view->stride[view->dim - 1]};
}

static bool by_rows(const gt_view *view) {
    int64_t rows = view->size[view->dim - 2], columns = view->size[view->dim - 1];
    return (view->stride[view->dim - 1] == 1 || columns == 1) &&
           (rows == 1 || view->stride[view->dim - 2] >= columns);
}

/* A row-major matrix is its own transpose to cuBLAS, which is what is wanted if `flipped`. */
static operand operand_of(const gt_view *view, bool flipped) {
    int inner = view->dim - (by_rows(view) ? 1 : 2), outer = 2 * view->dim - 3 - inner;
    int64_t size = gt_dtype_size(view->type), unit = 16 / size;
    operand out = {view->data,
                   view->size[inner],
                   view->size[outer],
                   view->stride[outer],
                   view->dim == 3 && view->size[0] > 1 ? view->stride[0] : 0,
                   by_rows(view) != flipped};
    if (out.columns == 1)
        out.leading = GT_CEIL_DIV(out.rows, unit) * unit;
    uint64_t bits = (uintptr_t)out.data | (uint64_t)((out.leading | out.batch_stride) * size) | 16;
    out.alignment = (uint32_t)(bits & -bits);
    return out;
}

static void destroy_plan(void *value) {
    product_plan *plan = value;
    if (plan->operation)
        cublasLtMatmulDescDestroy(plan->operation);
    for (int i = 0; i < 3 && plan->layouts[i]; i++)
        cublasLtMatrixLayoutDestroy(plan->layouts[i]);
    *plan = (product_plan){0};
}

void gt_cuda_close_blas(gt_cuda_lane *lane) {
    gt_table_clear(&lane->products, destroy_plan);
    if (lane->blas)
        cublasLtDestroy(lane->blas);
}

#define SET(kind, target, name, value)                                                             \
    (cublasLt##kind##SetAttribute(target, CUBLASLT_##name, &(value), sizeof(value)) ==             \
     CUBLAS_STATUS_SUCCESS)

static bool point_at_extras(const product *p, cublasLtMatmulDesc_t operation) {
    return (!p->bias || SET(MatmulDesc, operation, MATMUL_DESC_BIAS_POINTER, p->bias)) &&
           (!p->raw || (SET(MatmulDesc, operation, MATMUL_DESC_EPILOGUE_AUX_POINTER, p->raw) &&
                        SET(MatmulDesc, operation, MATMUL_DESC_EPILOGUE_AUX_LD, p->c.leading)));
}

static bool describe(const product *p, product_plan *plan) {
    static const cudaDataType_t types[GT_DTYPE_COUNT] = {[GT_F16] = CUDA_R_16F,
                                                         [GT_BF16] = CUDA_R_16BF,
                                                         [GT_F32] = CUDA_R_32F,
                                                         [GT_F64] = CUDA_R_64F};
    gt_dtype type = p->task->gemm->c.type;
    cublasComputeType_t compute = type == GT_F64 ? CUBLAS_COMPUTE_64F
                                  : p->tf32      ? CUBLAS_COMPUTE_32F_FAST_TF32
                                                 : CUBLAS_COMPUTE_32F;
    int32_t first = p->a.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
    int32_t second = p->b.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
    bool good = !cublasLtMatmulDescCreate(&plan->operation, compute, types[gt_dtype_math(type)]) &&
                SET(MatmulDesc, plan->operation, MATMUL_DESC_TRANSA, first) &&
                SET(MatmulDesc, plan->operation, MATMUL_DESC_TRANSB, second) &&
                SET(MatmulDesc, plan->operation, MATMUL_DESC_EPILOGUE, p->epilogue) &&
                point_at_extras(p, plan->operation);
    const operand *operands[] = {&p->a, &p->b, &p->c};
    for (int i = 0; good && i < 3; i++) {
        const operand *m = operands[i];
        good = !cublasLtMatrixLayoutCreate(&plan->layouts[i], types[type], (uint64_t)m->rows,
                                           (uint64_t)m->columns, m->leading) &&
               SET(MatrixLayout, plan->layouts[i], MATRIX_LAYOUT_BATCH_COUNT, p->batches) &&
               SET(MatrixLayout, plan->layouts[i], MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                   m->batch_stride);
    }
    return good;
}

static int suggest(const product *p, const product_plan *plan, int wanted,
                   cublasLtMatmulHeuristicResult_t *results) {
    cublasLtMatmulPreference_t wishes;
    if (cublasLtMatmulPreferenceCreate(&wishes))
        return 0;

    uint32_t schemes = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE; /* no partial sums in 16 bits */
    int count = 0;
    bool good = SET(MatmulPreference, wishes, MATMUL_PREF_MAX_WORKSPACE_BYTES, p->limit) &&
                SET(MatmulPreference, wishes, MATMUL_PREF_REDUCTION_SCHEME_MASK, schemes) &&
                SET(MatmulPreference, wishes, MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, p->a.alignment) &&
                SET(MatmulPreference, wishes, MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, p->b.alignment) &&
                SET(MatmulPreference, wishes, MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, p->c.alignment) &&
                SET(MatmulPreference, wishes, MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, p->c.alignment) &&
                !cublasLtMatmulAlgoGetHeuristic(p->lane->blas, plan->operation, plan->layouts[0],
                                                plan->layouts[1], plan->layouts[2],
                                                plan->layouts[2], wishes, wanted, results, &count);
    cublasLtMatmulPreferenceDestroy(wishes);
    return good ? count : 0;
}

typedef struct {
    const product *product;
    const product_plan *plan;
    const cublasLtMatmulHeuristicResult_t *choice;
    char *result, *workspace;
} trial;

static bool execute(void *data) {
    const trial *t = data;
    const product *p = t->product;
    const cublasLtMatrixLayout_t *layouts = t->plan->layouts;
    double wide[] = {p->task->k[0].value, !p->overwrites || p->residual};
    float narrow[] = {(float)wide[0], (float)wide[1]};
    bool doubles = p->task->gemm->c.type == GT_F64;
    return point_at_extras(p, t->plan->operation) &&
           !cublasLtMatmul(
               p->lane->blas, t->plan->operation, doubles ? (void *)wide : narrow, p->a.data,
               layouts[0], p->b.data, layouts[1], doubles ? (void *)&wide[1] : &narrow[1],
               p->residual ? p->residual : t->result, layouts[2], t->result, layouts[2],
               &t->choice->algo, t->workspace, t->choice->workspaceSize, p->lane->stream);
}

/* Times the candidates, on a stand-in for the result if that is being added to. */
static bool time_candidates(const product *p, product_plan *plan,
                            const cublasLtMatmulHeuristicResult_t *results, int count) {
    int64_t scratch = 0, stand_in = p->overwrites ? 0 : p->task->gemm->c.bytes + 256;
    for (int i = 0; i < count; i++)
        scratch = GT_MAX(scratch, GT_CEIL_DIV((int64_t)results[i].workspaceSize, 256) * 256);
    trial t = {p, plan, NULL, p->c.data, NULL};
    if (stand_in > INT64_C(4) * WORKSPACE_LIMIT ||
        gt_cuda_trial_workspace(p->lane, scratch + stand_in, &t.workspace) != GT_OK)
        return false;
    if (stand_in)
        t.result = t.workspace + scratch + (uintptr_t)p->c.data % 256;
    double best = 1e9;
    for (t.choice = results; t.choice < results + count; t.choice++) {
        double seconds = gt_cuda_time(p->lane, execute, &t);
        if (seconds < best) {
            best = seconds;
            plan->choice = *t.choice;
        }
    }
    return best < 1e9;
}

/* An entry among the plans that is about several of them. NULL if there is none, and it is not
 * to be made or has no room. */
static product_plan *note_for(const product *p, const char *key, bool make) {
    gt_table *table = &p->lane->products;
    product_plan *note = gt_table_get(table, key);
    return note || !make || gt_table_is_full(table) ? note : gt_table_add(table, key, sizeof *note);
}

/* What a layer's products have in common, whatever the size of the batch. A batch's rows are a's
 * rows, or its columns in the gradient of a weight. */
static gt_text layer_of(const product *p) {
    const gt_view *c = &p->task->gemm->c, *a = &p->task->gemm->a;
    gt_text key;
    snprintf(key.text, sizeof key.text, "layer %d %d%d,%u %lld,%lld", c->type, p->a.transposed,
             p->b.transposed, p->epilogue, (long long)c->size[c->dim - 1],
             (long long)a->size[a->dim - (by_rows(a) ? 1 : 2)]);
    return key;
}

/* Counts a new size of a layer's product, and says whether that layer has had many, or now two that
 * are `similar`. Timing takes some 10 ms a product, which a model whose batches change in length
 * would pay on every step. */
static bool keeps_changing(const product *p, bool similar) {
    enum { TIMED_SIZES = 3 };
    product_plan *layer = note_for(p, layer_of(p).text, true);
    return layer && (layer->sizes += similar ? TIMED_SIZES : 1) > TIMED_SIZES;
}

/* The note of a choice for the layer's products of about this size, or of one `apart` quarters of
 * an octave larger. */
static product_plan *note_for_size(const product *p, int apart, bool make) {
    const gt_view *c = &p->task->gemm->c, *a = &p->task->gemm->a;
    int size = (int)(4 * log2((double)c->count * (double)a->size[a->dim - 1])) + apart;
    char key[sizeof(gt_text) + 96];
    snprintf(key, sizeof key, "%s ~%d %d %d%d %u,%u,%u %d", layer_of(p).text, size, p->batches,
             p->tf32, p->overwrites + (p->residual != NULL), p->a.alignment, p->b.alignment,
             p->c.alignment, (int)p->limit);
    return note_for(p, key, make);
}

/* Takes the choice for a similar size, if there is one. A new one takes several milliseconds, as
 * its kernel has to be loaded. */
static bool borrow_choice(const product *p, product_plan *plan) {
    static const int nearest_first[] = {0, -1, 1};
    const product_plan *similar = NULL;
    for (int i = 0; i < GT_COUNT(nearest_first) && !similar; i++)
        similar = note_for_size(p, nearest_first[i], false);
    const cublasLtMatrixLayout_t *layouts = plan->layouts;
    if (!similar ||
        cublasLtMatmulAlgoCheck(p->lane->blas, plan->operation, layouts[0], layouts[1], layouts[2],
                                layouts[2], &similar->choice.algo, &plan->choice))
        return false;
    plan->choice.algo = similar->choice.algo; /* which the check does not fill in */
    return plan->choice.state == CUBLAS_STATUS_SUCCESS && plan->choice.workspaceSize <= p->limit;
}

static void make_plan(const product *p, product_plan *plan, const char *key, bool tuned) {
    if (!describe(p, plan))
        return;
    size_t size = 0;
    char *saved = tuned ? gt_cache_read(key, &size) : NULL;
    if ((plan->usable = saved && size == sizeof plan->choice))
        memcpy(&plan->choice, saved, size);
    free(saved);
    bool borrowed = tuned && !plan->usable && borrow_choice(p, plan);
    int wanted = tuned && !keeps_changing(p, borrowed) ? CANDIDATES : 1;
    cublasLtMatmulHeuristicResult_t results[CANDIDATES];
    int count = plan->usable || borrowed ? 0 : suggest(p, plan, wanted, results);
    plan->usable |= borrowed || count > 0;
    if (count > 0)
        plan->choice = results[0];
    if (count > 1 && time_candidates(p, plan, results, count) && !plan->retry_room)
        gt_cache_write(key, &plan->choice, sizeof plan->choice);
    product_plan *note = tuned && plan->usable && !borrowed ? note_for_size(p, 0, true) : NULL;
    if (note)
        note->choice = plan->choice;
}

static gt_status run_within_limit(const product *p, bool *done) {
    gt_cuda_lane *lane = p->lane;
    const gt_settings *settings = &lane->base.ctx->settings;
    const gt_view *c = &p->task->gemm->c, *a = &p->task->gemm->a;
    bool tuned = settings->tune && !settings->deterministic &&
                 (double)c->count * (double)a->size[a->dim - 1] >= WORTH_TUNING;
    char key[512];
    int used =
        snprintf(key, sizeof key, "cublasLt %zu %.100s %s %d%d%u,%d %d %d", cublasLtGetVersion(),
                 lane->gpu->card.name, gt_dtypes[c->type].name, p->tf32, tuned, p->epilogue,
                 p->overwrites + (p->residual != NULL), p->batches, (int)p->limit);
    const operand *operands[] = {&p->a, &p->b, &p->c};
    for (int i = 0; i < 3; i++)
        used += snprintf(key + used, sizeof key - (size_t)used, " %lld,%lld,%lld,%lld,%d,%u",
                         (long long)operands[i]->rows, (long long)operands[i]->columns,
                         (long long)operands[i]->leading, (long long)operands[i]->batch_stride,
                         operands[i]->transposed, operands[i]->alignment);
    product_plan *plan = gt_table_get(&lane->products, key);
    if (!plan || (!plan->usable && gt_cuda_may_plan_again(lane, plan->retry_room))) {
        if (lane->mode != GT_DIRECT)
            return gt_fail(lane->base.ctx, GT_EDEVICE,
                           "a product cannot be planned inside a graph");
        int64_t retry_room = gt_cuda_before_planning(lane);
        if (!lane->blas && cublasLtCreate((cublasLtHandle_t *)&lane->blas)) {
            lane->blas = NULL;
            lane->short_of_memory = retry_room > 0;
            return GT_OK;
        }
        if (!plan && gt_table_is_full(&lane->products))
            gt_table_clear(&lane->products, destroy_plan); /* graphs do not point into these */
        if (!plan && !(plan = gt_table_add(&lane->products, key, sizeof *plan)))
            return gt_fail(lane->base.ctx, GT_ENOMEM, "out of host memory");
        destroy_plan(plan);
        plan->retry_room = retry_room;
        make_plan(p, plan, key, tuned);
        lane->short_of_memory |= !plan->usable && retry_room;
    }
    trial t = {p, plan, &plan->choice, p->c.data, NULL};
    gt_status status = gt_cuda_workspace(
        lane, plan->usable ? (int64_t)plan->choice.workspaceSize : 0, &t.workspace);
    if (!plan->usable || status != GT_OK)
        return status == GT_ENOMEM ? GT_OK : status;
    *done = lane->mode == GT_PATCHING || execute(&t);
    if (*done)
        return GT_OK;
    if (lane->mode != GT_DIRECT)
        return gt_fail(lane->base.ctx, GT_EDEVICE, "cuBLASLt refused a plan");
    plan->usable = false;
    plan->retry_room = gt_cuda_before_planning(lane);
    lane->short_of_memory |= plan->retry_room > 0;
    return GT_OK;
}

/* Leaves *done false, with nothing lost, if cuBLASLt cannot do it. */
static gt_status run_library(product *p, bool *done) {
    p->limit = WORKSPACE_LIMIT;
    GT_TRY(run_within_limit(p, done));
    p->limit = 0;
    return *done || !p->lane->short_of_memory ? GT_OK : run_within_limit(p, done);
}

static gt_status run_plain(gt_cuda_lane *lane, const gt_task *task) {
    const gt_view *c = &task->gemm->c, *a = &task->gemm->a;
    gt_gemm_arguments arguments = {matrices_of(c),
                                   matrices_of(a),
                                   matrices_of(&task->gemm->b),
                                   task->gemm->bias.data,
                                   c->count,
                                   c->size[c->dim - 2],
                                   c->size[c->dim - 1],
                                   a->size[a->dim - 1],
                                   task->k[0].value,
                                   task->k[0].whole,
                                   !task->fresh};
    const gt_kernel *kernel;
    GT_TRY(gt_cuda_kernel(lane, &kernel, "gemm.cu", "gt_gemm<%s>", gt_c_type(c)));
    return GT_CUDA_RUN(lane, kernel, gt_grid_for(c->count), &arguments);
}

static product product_of(gt_cuda_lane *lane, const gt_task *task) {
    const gt_view *c = &task->gemm->c;
    bool flipped = by_rows(c); /* then cuBLAS computes c' = b' a' */
    return (product){lane,
                     task,
                     operand_of(flipped ? &task->gemm->b : &task->gemm->a, flipped),
                     operand_of(flipped ? &task->gemm->a : &task->gemm->b, flipped),
                     operand_of(c, flipped),
                     (int32_t)(c->dim == 3 ? c->size[0] : 1),
                     task->gemm->bias.data,
                     task->n[0] != 0,
                     task->fresh,
                     task->gemm->bias.data ? CUBLASLT_EPILOGUE_BIAS : CUBLASLT_EPILOGUE_DEFAULT};
}

static bool is_dense_by_rows(const gt_view *c) {
    return c->dim == 2 && by_rows(c) && c->bytes == c->count * gt_dtype_size(c->type);
}

static gt_status multiply(gt_cuda_lane *lane, const gt_task *task) {
    const gt_view *c = &task->gemm->c;
    if (gt_cuda_is_matvec(task))
        return gt_cuda_matvec(lane, task, NULL);
    if (!gt_dtype_is_floating(c->type) || lane->mode == GT_COMPILING ||
        (c->dim == 3 && c->size[0] > INT32_MAX))
        return run_plain(lane, task);
    product p = product_of(lane, task);
    bool done = false;
    if (!p.bias || by_rows(c))
        GT_TRY(run_library(&p, &done));
    if (!done && p.bias && is_dense_by_rows(c)) {
        p.bias = NULL;
        p.epilogue = CUBLASLT_EPILOGUE_DEFAULT;
        GT_TRY(run_library(&p, &done));
        if (done)
            return gt_cuda_finish_rows(lane, c, &task->gemm->bias, false);
    }
    if (done)
        return GT_OK;
    gt_cuda_warn_of_plain_kernel(lane, task, "cuBLASLt");
    return run_plain(lane, task);
}

/* The library's form of the step's epilogue (cuda/fusions.c). The product's c is the final result.
 */
static void add_epilogue(product *p, const gt_step *step) {
    const gt_program *program = step->program;
    const gt_value *raw = &program->values[program->anchored];
    gt_formula formula = (gt_formula)program->instructions->task->n[0];
    if (formula == GT_PW_ADD) {
        p->residual = gt_epilogue_input(step)->data;
    } else if (formula == GT_PW_RELU) {
        p->epilogue = p->bias ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_RELU;
    } else if (formula == GT_PW_GELU_TANH_GRAD) {
        p->raw = gt_epilogue_input(step)->data;
        p->epilogue = CUBLASLT_EPILOGUE_DGELU;
    } else if (raw->stored) {
        p->raw = raw->view->data;
        p->epilogue = p->bias ? CUBLASLT_EPILOGUE_GELU_AUX_BIAS : CUBLASLT_EPILOGUE_GELU_AUX;
    } else {
        p->epilogue = p->bias ? CUBLASLT_EPILOGUE_GELU_BIAS : CUBLASLT_EPILOGUE_GELU;
    }
}

gt_status gt_cuda_gemm(gt_cuda_lane *lane, const gt_step *step) {
    if (!step->program)
        return multiply(lane, step->task);
    gt_gemm_views views = *step->task->gemm;
    gt_task task = *step->task;
    task.gemm = &views;
    views.c.data = gt_epilogue_result(step)->data;
    if (step->program->instructions->task->n[0] == GT_PW_COPY)
        return multiply(lane, &task);
    product p = product_of(lane, &task);
    add_epilogue(&p, step);
    if (p.residual && gt_cuda_is_matvec(&task))
        return gt_cuda_matvec(lane, &task, p.residual);
    bool done = false;
    if (lane->mode != GT_COMPILING)
        GT_TRY(run_library(&p, &done));
    if (done)
        return GT_OK;
    /* The product goes where there is room for it, and the epilogue follows as a kernel of its own.
     */
    if (p.residual == views.c.data) {
        task.fresh = 0;
        return multiply(lane, &task);
    }
    if (step->program->values[step->program->anchored].stored)
        views.c.data = step->task->gemm->c.data;
    GT_TRY(multiply(lane, &task));
    return gt_cuda_run_epilogue(lane, step, &views.c);
}
