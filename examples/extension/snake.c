/* A new layer for gtrun: the Snake activation (Ziyin, Hartwig and Ueda, 2020),
 *
 *     y = x + sin(a x)^2 / a,
 *
 * with a learnt frequency `a` for each column of x. Run `gtrun build snake.c && gtrun demo.lua`.
 *
 * The C compiler builds this file, and GTRUN_SOURCE keeps its text. On a GPU, gtrun compiles that
 * text as CUDA C, so both devices share the formulas at the top. */
#ifndef __CUDACC__
#include <gtrun/gtrun.h>
#include <lua.h>
#include <math.h>
#endif

/* The tensors of each op, in the order of its call. */
enum { Y, X, A };
enum { GRAD_X, GRAD_A, BACK_X, BACK_A, GRAD_Y };

static float sinc(float t) { return t == 0 ? 1 : sinf(t) / t; }

/* Sets one element of y. */
static void forward_element(const gtrun_array *tensor, int64_t i) {
    float x = ((const float *)tensor[X].data)[i];
    float a = ((const float *)tensor[A].data)[i % tensor[A].count];
    ((float *)tensor[Y].data)[i] = x + x * sinc(a * x) * sinf(a * x);
}

/* Sets one element of x's gradient, and returns that element's share of a's. */
static float backward_element(const gtrun_array *tensor, int64_t row, int64_t column) {
    int64_t i = row * tensor[BACK_A].count + column;
    float x = ((const float *)tensor[BACK_X].data)[i];
    float t = ((const float *)tensor[BACK_A].data)[column] * x;
    float dy = ((const float *)tensor[GRAD_Y].data)[i];
    ((float *)tensor[GRAD_X].data)[i] = dy * (1 + sinf(2 * t));
    return dy * x * x * (2 * sinc(2 * t) - sinc(t) * sinc(t));
}

enum { THREADS = 128 };

#ifdef __CUDACC__

__global__ void snake_forward(gtrun_arguments call) {
    GTRUN_FOR_EACH(i, call.tensor[Y].count)
    forward_element(call.tensor, i);
}

/* A block for each column. Its threads share the rows, and then add up their sums. */
__global__ void snake_backward(gtrun_arguments call) {
    __shared__ float sums[THREADS];
    float sum = 0;
    for (int64_t row = threadIdx.x; row < call.tensor[BACK_X].size[0]; row += THREADS)
        sum += backward_element(call.tensor, row, blockIdx.x);
    sums[threadIdx.x] = sum;
    for (int half = THREADS / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half)
            sums[threadIdx.x] += sums[threadIdx.x + half];
    }
    if (threadIdx.x == 0)
        ((float *)call.tensor[GRAD_A].data)[blockIdx.x] = sums[0];
}

#else

GTRUN_SOURCE(cuda_source, __FILE__);

static const char *forward_on_cpu(const gtrun_arguments *call) {
    for (int64_t i = 0; i < call->tensor[Y].count; i++)
        forward_element(call->tensor, i);
    return NULL;
}

static const char *backward_on_cpu(const gtrun_arguments *call) {
    for (int64_t column = 0; column < call->tensor[BACK_A].count; column++) {
        double sum = 0;
        for (int64_t row = 0; row < call->tensor[BACK_X].size[0]; row++)
            sum += backward_element(call->tensor, row, column);
        ((float *)call->tensor[GRAD_A].data)[column] = (float)sum;
    }
    return NULL;
}

static void check_input(lua_State *L, const gt_tensor *x, const gt_tensor *a) {
    if (gtrun_dim(x) != 2 || gtrun_size(x, 1) != gtrun_count(a))
        gtrun_error(L, "expected a matrix with %lld columns", (long long)gtrun_count(a));
}

static void prepare_forward(lua_State *L, gt_tensor *const *tensor, const double *number,
                            gtrun_launch *launch) {
    (void)number, (void)launch; /* by default, each element of y gets a thread */
    check_input(L, tensor[X], tensor[A]);
    gtrun_resize_as(L, tensor[Y], tensor[X]);
}

static void prepare_backward(lua_State *L, gt_tensor *const *tensor, const double *number,
                             gtrun_launch *launch) {
    (void)number;
    check_input(L, tensor[BACK_X], tensor[BACK_A]);
    gtrun_check_same_size(L, "gradOutput", tensor[GRAD_Y], tensor[BACK_X]);
    gtrun_resize_as(L, tensor[GRAD_X], tensor[BACK_X]);
    gtrun_resize_as(L, tensor[GRAD_A], tensor[BACK_A]);
    launch->blocks[0] = gtrun_count(tensor[BACK_A]);
    launch->threads[0] = THREADS;
}

static const gtrun_op forward = {
    .name = "forward",
    .tensors = {{"y", GTRUN_WRITES, GT_F32},
                {"x", GTRUN_READS, GT_F32},
                {"a", GTRUN_READS, GT_F32}},
    .prepare = prepare_forward,
    .cpu = forward_on_cpu,
    .source = cuda_source,
    .kernel = "snake_forward",
};

static const gtrun_op backward = {
    .name = "backward",
    .tensors = {{"gradX", GTRUN_WRITES, GT_F32},
                {"gradA", GTRUN_WRITES, GT_F32},
                {"x", GTRUN_READS, GT_F32},
                {"a", GTRUN_READS, GT_F32},
                {"gradY", GTRUN_READS, GT_F32}},
    .prepare = prepare_backward,
    .cpu = backward_on_cpu,
    .source = cuda_source,
    .kernel = "snake_backward",
};

int luaopen_snake(lua_State *L) {
    gtrun_open(L);
    lua_newtable(L);
    gtrun_register(L, &forward);
    gtrun_register(L, &backward);
    return 1;
}

#endif
