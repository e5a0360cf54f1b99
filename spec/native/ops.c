/* A Lua module that registers ops, as any outside module would. */
#include <gtrun/gtrun.h>
#include <lauxlib.h>

static void resize_as_second(lua_State *L, gt_tensor *const *tensor, const double *number,
                             gtrun_launch *launch) {
    (void)number, (void)launch;
    if (tensor[2])
        gtrun_check_same_size(L, "mirror: bias", tensor[2], tensor[1]);
    gtrun_resize_as(L, tensor[0], tensor[1]);
}

static double get(const gtrun_array *array, int64_t i) {
    if (!array->data)
        return 0;
    return array->type == GT_F32 ? ((const float *)array->data)[i]
                                 : ((const double *)array->data)[i];
}

static const char *mirror_on_cpu(const gtrun_arguments *call) {
    const gtrun_array *y = &call->tensor[0];
    for (int64_t i = 0; i < y->count; i++) {
        double value =
            call->number[0] * get(&call->tensor[1], y->count - 1 - i) + get(&call->tensor[2], i);
        if (y->type == GT_F32)
            ((float *)y->data)[i] = (float)value;
        else
            ((double *)y->data)[i] = value;
    }
    return NULL;
}

/* mirror(y, x, bias or nil, k): y = k * x in reverse order + bias */
static const gtrun_op mirror = {
    .name = "mirror",
    .tensors = {{"y", GTRUN_WRITES, GTRUN_FLOATING},
                {"x", GTRUN_READS, GTRUN_FLOATING},
                {"bias", GTRUN_READS, GTRUN_FLOATING, 1}},
    .numbers = 1,
    .prepare = resize_as_second,
    .cpu = mirror_on_cpu,
    .kernel = "mirror",
    .source = "template <class T> __global__ void mirror(gtrun_arguments call) {\n"
              "    const T *x = (T *)call.tensor[1].data, *bias = (T *)call.tensor[2].data;\n"
              "    int64_t count = call.tensor[0].count;\n"
              "    GTRUN_FOR_EACH(i, count) {\n"
              "        gtrun_real<T> value = x[count - 1 - i], extra = bias ? bias[i] : T(0);\n"
              "        ((T *)call.tensor[0].data)[i] = call.number[0] * value + extra;\n"
              "    }\n"
              "}\n",
};

static void resize_totals(lua_State *L, gt_tensor *const *tensor, const double *number,
                          gtrun_launch *launch) {
    (void)number, (void)launch;
    if (gtrun_dim(tensor[1]) != 2)
        gtrun_error(L, "tally: expected a matrix, got %d dimensions", gtrun_dim(tensor[1]));
    gtrun_resize(L, tensor[0], tensor[1], 1, (int64_t[]){gtrun_size(tensor[1], 0)});
}

static const char *tally_on_cpu(const gtrun_arguments *call) {
    const gtrun_array *counts = &call->tensor[1];
    for (int64_t i = 0; i < counts->count; i++) {
        if (((const int *)counts->data)[i] < 0)
            return "a count is negative";
        ((int64_t *)call->tensor[0].data)[i / counts->size[1]] += ((const int *)counts->data)[i];
    }
    return NULL;
}

/* tally(totals, counts): adds up each row. It has no CUDA source. */
static const gtrun_op tally = {
    .name = "tally",
    .tensors = {{"totals", GTRUN_UPDATES, GT_I64}, {"counts", GTRUN_READS, GT_I32}},
    .prepare = resize_totals,
    .cpu = tally_on_cpu,
};

/* define(source, kernel, type, numbers, version) -> a table with `op`, for the GPU only */
static int l_define(lua_State *L) {
    gtrun_op op = {.name = "op",
                   .tensors = {{"x", GTRUN_UPDATES, (int)luaL_optinteger(L, 3, GT_F32)}},
                   .numbers = (int)luaL_optinteger(L, 4, 0),
                   .source = luaL_optstring(L, 1, NULL),
                   .kernel = luaL_optstring(L, 2, NULL)};
    int version = (int)luaL_optinteger(L, 5, GTRUN_API_VERSION);
    lua_newtable(L);
    gtrun_register_version(L, &op, version);
    return 1;
}

int luaopen_spec_ops(lua_State *L) {
    static const luaL_Reg functions[] = {{"define", l_define}, {0}};
    gtrun_open(L);
    luaL_newlib(L, functions);
    gtrun_register(L, &mirror);
    gtrun_register(L, &tally);
    return 1;
}
