/* A module written as Torch7's were, for spec/rocks/th_spec.lua. */
#include <THC/THC.h>
#include <luaT.h>

#define FLOATS "torch.FloatTensor"
#define CUDA "torch.CudaTensor"

/* (out, x): out = 2 * x, whatever x's strides */
static int twice(lua_State *L) {
    THFloatTensor *out = luaT_checkudata(L, 1, FLOATS), *x = luaT_checkudata(L, 2, FLOATS);
    THFloatTensor_resizeAs(out, x);
    TH_TENSOR_APPLY2(float, out, float, x, *out_data = 2 * *x_data;);
    return 0;
}

/* (x, dim) -> running sums along it, in a new tensor */
static int running(lua_State *L) {
    THFloatTensor *x = luaT_checkudata(L, 1, FLOATS), *out = THFloatTensor_new();
    int dim = luaL_checkint(L, 2) - 1;
    luaT_pushudata(L, out, FLOATS); /* before it has its shape */
    THFloatTensor_resizeAs(out, x);
    TH_TENSOR_DIM_APPLY2(
        float, out, float, x, dim, float sum = 0; for (long i = 0; i < x_size; i++) {
            sum += x_data[i * x_stride];
            out_data[i * out_stride] = sum;
        });
    return 1;
}

/* (x, limit) -> its number of runs, their sum, and how many elements it takes to reach the limit */
static int runs(lua_State *L) {
    THFloatTensor *x = luaT_checkudata(L, 1, FLOATS);
    int count = 0, seen = 0;
    double sum = 0, limit = luaL_checknumber(L, 2);
    TH_TENSOR_APPLY(float, x, {
        for (long i = 0; i < x_size; i++)
            sum += x_data[i * x_stride];
        count++;
        break;
    });
    TH_TENSOR_APPLY(float, x, seen++; TH_TENSOR_APPLY_hasFinished = *x_data >= limit;);
    lua_pushinteger(L, count);
    lua_pushnumber(L, sum);
    lua_pushinteger(L, seen);
    return 3;
}

/* (x) -> what its struct says */
static int fields(lua_State *L) {
    THFloatTensor *x = luaT_checkudata(L, 1, FLOATS);
    lua_pushinteger(L, x->nDimension);
    lua_pushinteger(L, x->size[0]);
    lua_pushinteger(L, x->stride[0]);
    lua_pushinteger(L, x->storage->size);
    lua_pushnumber(L, x->storage->data[x->storageOffset]);
    luaT_pushudata(L, THFloatTensor_newSizeOf(x), "torch.LongStorage");
    return 6;
}

/* (a, b) -> a b, a's row sums, the places of its rows' maxima, and its dot product with itself */
static int maths(lua_State *L) {
    THFloatTensor *a = luaT_checkudata(L, 1, FLOATS), *b = luaT_checkudata(L, 2, FLOATS);
    THFloatTensor *product = THFloatTensor_newWithSize2d(a->size[0], b->size[1]);
    THFloatTensor *sums = THFloatTensor_new(), *maxima = THFloatTensor_new();
    THLongTensor *places = THLongTensor_new();
    THFloatTensor_addmm(product, 0, product, 1, a, b);
    THFloatTensor_sum(sums, a, 1);
    THFloatTensor_max(maxima, places, a, 1, 1);
    THFloatTensor_free(maxima);
    luaT_pushudata(L, product, FLOATS);
    luaT_pushudata(L, sums, FLOATS);
    luaT_pushudata(L, places, "torch.LongTensor");
    lua_pushnumber(L, THFloatTensor_dot(a, a));
    return 4;
}

/* (y, a, x): y = a x, by BLAS, which takes a's rows for columns */
static int blas(lua_State *L) {
    THFloatTensor *y = luaT_checkudata(L, 1, FLOATS), *a = luaT_checkudata(L, 2, FLOATS);
    THFloatTensor *x = luaT_checkudata(L, 3, FLOATS);
    THFloatBlas_gemv('t', a->size[1], a->size[0], 1, THFloatTensor_data(a), a->stride[0],
                     THFloatTensor_data(x), x->stride[0], 0, THFloatTensor_data(y), y->stride[0]);
    return 0;
}

/* (x): adds each row's number to it, on several threads */
static int parallel(lua_State *L) {
    THFloatTensor *x = luaT_checkudata(L, 1, FLOATS);
#pragma omp parallel for num_threads(3)
    for (long i = 0; i < x->size[0]; i++) {
        THFloatTensor *row = THFloatTensor_newSelect(x, 0, i), *step = THFloatTensor_newClone(row);
        THFloatTensor_fill(step, (float)i + 1);
        THFloatTensor_cadd(row, row, 1, step);
        THFloatTensor_free(step);
        THFloatTensor_free(row);
    }
    return 0;
}

/* (n) -> 1 .. n, in memory from malloc */
static int given(lua_State *L) {
    long n = luaL_checklong(L, 1);
    float *data = THAlloc(n * (long)sizeof *data);
    for (long i = 0; i < n; i++)
        data[i] = (float)i + 1;
    THFloatStorage *storage = THFloatStorage_newWithData(data, n);
    luaT_pushudata(L, THFloatTensor_newWithStorage1d(storage, 0, n, 1), FLOATS);
    THFloatStorage_free(storage);
    return 1;
}

/* (x, n): makes tensors of n elements, and fails without freeing them */
static int careless(lua_State *L) {
    THFloatTensor *x = THFloatTensor_newContiguous(luaT_checkudata(L, 1, FLOATS));
    THFloatTensor_zero(THFloatTensor_newWithSize1d(luaL_checklong(L, 2)));
    THFloatTensor_newSizeOf(x);
    THArgCheck(x->nDimension == 7, 1, "%d dimensions expected", 7);
    return 0;
}

/* ([x], fails) -> the sum of the x that was last given, which is kept without being retained */
static int remembered(lua_State *L) {
    static THFloatTensor *last, *buffer;
    last = lua_isnil(L, 1) ? last : luaT_checkudata(L, 1, FLOATS);
    buffer = buffer ? buffer : THFloatTensor_new();
    THFloatTensor_resizeAs(buffer, last);
    THFloatTensor_copy(buffer, last);
    if (luaT_optboolean(L, 2, 0))
        THError("as asked");
    lua_pushnumber(L, THFloatTensor_sumall(buffer));
    THFloatTensor_free(buffer);
    buffer = NULL;
    return 1;
}

/* (x, f) -> x's size after f, which sees it resized to 5 */
static int callback(lua_State *L) {
    THFloatTensor *x = luaT_checkudata(L, 1, FLOATS);
    THFloatTensor_resize1d(x, 5);
    lua_call(L, 0, 0);
    lua_pushinteger(L, x->size[0]);
    return 1;
}

static int draw(lua_State *L) {
    lua_pushnumber(L, THRandom_uniform(luaT_checkudata(L, 1, "torch.Generator"), 0, 1));
    return 1;
}

/* (out, x) -> x's first element; out = x + 1. */
static int cuda(lua_State *L) {
    lua_getglobal(L, "cutorch");
    lua_getfield(L, -1, "getState");
    lua_call(L, 0, 1);
    THCState *state = lua_touserdata(L, -1);
    THCudaTensor *out = luaT_checkudata(L, 1, CUDA), *x = luaT_checkudata(L, 2, CUDA);
    THAssert(THCudaTensor_checkGPU(state, 2, out, x));
    THCudaTensor *packed = THCudaTensor_newContiguous(state, x);
    THCudaTensor_add(state, out, packed, 1);
    lua_pushnumber(L, THCudaStorage_get(state, packed->storage, packed->storageOffset));
    THCudaTensor_free(state, packed);
    return 1;
}

/* (x) -> the second float in a host-backed tensor's memory */
static int second(lua_State *L) {
    THCudaTensor *x = luaT_checkudata(L, 1, CUDA);
    lua_pushnumber(L, x->storage->data[x->storageOffset + 1]);
    return 1;
}

/* spec.Counter(), a class whose objects are C's. */
static int live_counters;

static int counter_new(lua_State *L) {
    luaT_pushudata(L, calloc(1, sizeof(int)), "spec.Counter");
    live_counters++;
    return 1;
}

static int counter_free(lua_State *L) {
    free(luaT_checkudata(L, 1, "spec.Counter"));
    live_counters--;
    return 0;
}

static int counter_next(lua_State *L) {
    lua_pushinteger(L, ++*(int *)luaT_checkudata(L, 1, "spec.Counter"));
    lua_pushinteger(L, live_counters);
    return 2;
}

int luaopen_spec_th(lua_State *L) {
    static const luaL_reg functions[] = {{"twice", twice},
                                         {"running", running},
                                         {"runs", runs},
                                         {"fields", fields},
                                         {"maths", maths},
                                         {"blas", blas},
                                         {"parallel", parallel},
                                         {"given", given},
                                         {"careless", careless},
                                         {"remembered", remembered},
                                         {"callback", callback},
                                         {"draw", draw},
                                         {"cuda", cuda},
                                         {"second", second},
                                         {NULL, NULL}};
    luaL_register(L, "spec", functions);
    luaT_newmetatable(L, "spec.Counter", NULL, counter_new, counter_free, NULL);
    luaL_register(L, NULL, ((luaL_reg[]){{"next", counter_next}, {NULL, NULL}}));
    lua_pop(L, 1);
    return 1;
}
