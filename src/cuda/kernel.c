/* Finding and launching our own kernels. */
#include "cuda/kernel.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cuda/compile.h"

enum { DEFAULT_SHARED_BYTES = 48 << 10 };

static void unload(void *value) {
    const gt_kernel *kernel = value;
    if (kernel->module)
        gt_driver.unload_module(kernel->module);
}

void gt_cuda_close_kernels(gt_cuda_lane *lane) { gt_table_clear(&lane->kernels, unload); }

const gt_kernel *gt_cuda_known_kernel(gt_cuda_lane *lane, const char *key) {
    return gt_table_get(&lane->kernels, key);
}

static gt_status load(gt_cuda_lane *lane, gt_kernel *kernel, const char *compiled) {
    CUresult result = gt_driver.load_module(&kernel->module, gt_compiled_image(compiled));
    if (result == CUDA_ERROR_OUT_OF_MEMORY && lane->mode == GT_DIRECT) {
        gt_cuda_trim(&lane->base, false);
        result = gt_driver.load_module(&kernel->module, gt_compiled_image(compiled));
    }
    if (result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION)
        return gt_fail(lane->base.ctx, GT_EDEVICE,
                       "%s is newer than this NVRTC, and the driver is too old to compile its PTX: "
                       "update the driver or the CUDA toolkit",
                       lane->gpu->card.name);
    GT_CUDA_TRY(lane, result, "loading a kernel");
    GT_CUDA_TRY(lane, gt_driver.get_function(&kernel->function, kernel->module, compiled),
                "loading a kernel");
    int each = 0;
    gt_driver.occupancy(&each, kernel->function, GT_BLOCK, 0);
    kernel->resident = GT_MAX(each, 1) * lane->gpu->card.multiprocessors;
    return GT_OK;
}

typedef struct {
    gt_job base;
    int capability;
    const char *source, *expression;
    char *compiled; /* NULL if that failed; the step then tries again, and gets the message */
    char texts[];
} compilation;

static void run_compilation(gt_job *base, int worker) {
    (void)worker;
    compilation *job = (compilation *)base;
    gt_context unread;
    if (gt_compile(&unread, job->capability, job->source, job->expression, &job->compiled) != GT_OK)
        job->compiled = NULL;
}

static void discard_compilation(gt_job *job) { free(((compilation *)job)->compiled); }

static void compile_ahead(gt_cuda_lane *lane, const char *key, const char *source,
                          const char *expression) {
    size_t bytes = sizeof(compilation) + strlen(key) + strlen(source) + strlen(expression) + 3;
    compilation *job = gt_crew_has(lane->setup.crew, key) ? NULL : malloc(bytes);
    if (!job)
        return;
    *job = (compilation){{job->texts, run_compilation, discard_compilation},
                         lane->gpu->card.capability};
    char *source_copy = stpcpy(job->texts, key) + 1,
         *expression_copy = stpcpy(source_copy, source) + 1;
    stpcpy(expression_copy, expression);
    job->source = source_copy;
    job->expression = expression_copy;
    gt_crew_add(&lane->setup.crew, &job->base);
}

static gt_status compile(gt_cuda_lane *lane, const char *key, const char *source,
                         const char *expression, char **out) {
    compilation *job = (compilation *)gt_crew_claim(lane->setup.crew, key);
    if (!job || !job->compiled)
        return gt_compile(lane->base.ctx, lane->gpu->card.capability, source, expression, out);
    *out = job->compiled;
    job->compiled = NULL;
    return GT_OK;
}

gt_status gt_cuda_add_kernel(gt_cuda_lane *lane, const gt_kernel **out, const char *key,
                             const char *source, const char *expression) {
    if (lane->setup.previewing) {
        static const gt_kernel stand_in = {.resident = 1};
        compile_ahead(lane, key, source, expression);
        *out = &stand_in;
        return GT_OK;
    }
    if (gt_table_is_full(&lane->kernels)) {
        GT_TRY(gt_cuda_retire(lane));
        gt_cuda_close_kernels(lane);
    }
    gt_cuda_start_setup(lane);
    double start = gt_now();
    char *compiled;
    GT_TRY(compile(lane, key, source, expression, &compiled));
    gt_kernel kernel = {.resident = 1}, *kept = NULL;
    gt_status status = lane->mode == GT_COMPILING ? GT_OK : load(lane, &kernel, compiled);
    free(compiled);
    lane->base.ctx->counts.compiling += gt_now() - start;
    if (status == GT_OK && (kept = gt_table_add(&lane->kernels, key, sizeof kernel))) {
        *kept = kernel;
        *out = kept;
        return GT_OK;
    }
    unload(&kernel);
    return status == GT_OK ? gt_fail(lane->base.ctx, GT_ENOMEM, "out of host memory") : status;
}

gt_status gt_cuda_kernel(gt_cuda_lane *lane, const gt_kernel **out, const char *file,
                         const char *format, ...) {
    char expression[512], source[128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(expression, sizeof expression, format, arguments);
    va_end(arguments);
    if ((*out = gt_cuda_known_kernel(lane, expression)))
        return GT_OK;
    snprintf(source, sizeof source, "#include \"kernels/cuda/%s\"\n", file);
    return gt_cuda_add_kernel(lane, out, expression, source, expression);
}

gt_status gt_cuda_start(gt_cuda_lane *lane, const CUDA_KERNEL_NODE_PARAMS *node, bool early) {
    if (lane->mode == GT_COMPILING || lane->setup.previewing)
        return GT_OK;
    if (lane->mode == GT_PATCHING)
        return gt_graph_patch_kernel(lane, node);
    if (node->sharedMemBytes > DEFAULT_SHARED_BYTES / 2)
        GT_CUDA_TRY(lane,
                    gt_driver.set_attribute(node->func,
                                            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                            (int)node->sharedMemBytes),
                    "reserving shared memory");
    CUlaunchAttribute overlap = {.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                 .value.programmaticStreamSerializationAllowed = 1};
    CUlaunchConfig config = {node->gridDimX,
                             node->gridDimY,
                             node->gridDimZ,
                             node->blockDimX,
                             node->blockDimY,
                             node->blockDimZ,
                             node->sharedMemBytes,
                             lane->stream,
                             &overlap,
                             early && lane->gpu->card.capability >= 90};
    GT_CUDA_TRY(lane, gt_driver.launch(&config, node->func, node->kernelParams, NULL),
                "launching a kernel");
    return lane->mode == GT_RECORDING ? gt_graph_note_kernel(lane, node->func) : GT_OK;
}

gt_status gt_cuda_run(gt_cuda_lane *lane, const gt_kernel *kernel, gt_grid grid,
                      void **parameters) {
    if (grid.blocks > INT32_MAX)
        return gt_fail(lane->base.ctx, GT_EINVAL, "the tensor is too large for one GPU launch");
    CUDA_KERNEL_NODE_PARAMS node = {kernel->function,
                                    (unsigned)grid.blocks,
                                    1,
                                    1,
                                    (unsigned)grid.threads,
                                    1,
                                    1,
                                    (unsigned)grid.shared_bytes,
                                    parameters};
    return gt_cuda_start(lane, &node, true);
}

/* Behind a kernel that idles, so that the host has queued all the runs before the first starts.
 * Gives the seconds that it took to queue them. */
static bool try_runs(gt_cuda_lane *lane, const cudaEvent_t *events, int runs, bool (*work)(void *),
                     void *data, float *milliseconds, double *queueing) {
    const gt_kernel *idle;
    gt_long cycles = 60000 * (gt_long)runs;
    bool good = gt_cuda_kernel(lane, &idle, "idle.cu", "gt_idle") == GT_OK &&
                GT_CUDA_RUN(lane, idle, ((gt_grid){1, 1, 0}), &cycles) == GT_OK &&
                cudaEventRecord(events[0], lane->stream) == cudaSuccess;
    double start = gt_now();
    for (int i = 0; good && i < runs; i++)
        good = work(data);
    good = good && cudaEventRecord(events[1], lane->stream) == cudaSuccess;
    *queueing = gt_now() - start;
    return good && cudaEventSynchronize(events[1]) == cudaSuccess &&
           cudaEventElapsedTime(milliseconds, events[0], events[1]) == cudaSuccess;
}

/* The crew may keep the host from the driver or from a core, and the device then waits for it. */
static bool time_runs(gt_cuda_lane *lane, const cudaEvent_t *events, int runs, bool (*work)(void *),
                      void *data, float *milliseconds) {
    enum { ATTEMPTS = 4 };
    const double usual = 100e-6 * runs;
    double queueing = usual;
    bool good = true;
    for (int i = 0; good && i < ATTEMPTS && queueing >= usual; i++)
        good = try_runs(lane, events, runs, work, data, milliseconds, &queueing);
    return good;
}

double gt_cuda_time(gt_cuda_lane *lane, bool (*work)(void *data), void *data) {
    gt_cuda_start_setup(lane);
    cudaEvent_t events[2] = {0};
    float milliseconds = 0;
    bool good = cudaEventCreate(&events[0]) == cudaSuccess &&
                cudaEventCreate(&events[1]) == cudaSuccess && work(data) &&
                time_runs(lane, events, 1, work, data, &milliseconds);
    int runs = milliseconds < 0.05F ? 8 : milliseconds < 2 ? 3 : 1;
    good = good && (runs == 1 || time_runs(lane, events, runs, work, data, &milliseconds));
    for (int i = 0; i < 2 && events[i]; i++)
        (void)cudaEventDestroy(events[i]);
    return good ? milliseconds * 1e-3 / runs : GT_FAILED_SECONDS;
}
