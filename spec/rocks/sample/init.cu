#include "THC.h"
#include "THCApply.cuh"
#include "THCDeviceTensorUtils.cuh"
#include "luaT.h"

/* Slow on purpose, so that work which does not wait for it would see old values. */
__global__ void shift(float *out, const float *in, long count, float by, long cycles) {
    long i = blockIdx.x * blockDim.x + threadIdx.x;
    float value = i < count ? in[i] : 0;
    for (long long start = clock64(); clock64() - start < cycles;) {
    }
    if (i < count)
        out[i] = value + by;
}

static int forward(lua_State *L) {
    lua_getglobal(L, "cutorch");
    lua_getfield(L, -1, "getState");
    lua_call(L, 0, 1);
    THCState *state = (THCState *)lua_touserdata(L, -1);
    THCudaTensor *input = (THCudaTensor *)luaT_checkudata(L, 2, "torch.CudaTensor");
    THCudaTensor *output =
        (THCudaTensor *)luaT_getfieldcheckudata(L, 1, "output", "torch.CudaTensor");
    float by = luaT_getfieldchecknumber(L, 1, "by");
    long cycles = luaT_getfieldcheckint(L, 1, "cycles");
    input = THCudaTensor_newContiguous(state, input);
    THCudaTensor_resizeAs(state, output, input);
    long count = THCudaTensor_nElement(state, input), blocks = THCCeilDiv(count, 256L);
    float *in = THCudaTensor_data(state, input), *out = THCudaTensor_data(state, output);

    /* A third each: on no named stream, by gtrun, and on THC's stream. */
    shift<<<blocks, 256>>>(out, in, count, by / 3, cycles);
    THCudaTensor_add(state, output, output, by / 3);
    shift<<<blocks, 256, 0, THCState_getCurrentStream(state)>>>(out, out, count, by / 3, cycles);
    THCudaCheck(cudaGetLastError());
    THCudaTensor_free(state, input);
    return 0;
}

struct Scale {
    __device__ void operator()(float *out, float *in, long *by) { *out = *in * *by; }
};

static int scale(lua_State *L) {
    THCudaTensor *out = (THCudaTensor *)luaT_checkudata(L, 1, "torch.CudaTensor");
    THCudaTensor *in = (THCudaTensor *)luaT_checkudata(L, 2, "torch.CudaTensor");
    THCudaLongTensor *by = (THCudaLongTensor *)luaT_checkudata(L, 3, "torch.CudaLongTensor");
    THArgCheck(THC_pointwiseApply3(NULL, out, in, by, Scale()), 2, CUTORCH_DIM_WARNING);
    return 0;
}

__global__ void reverse(THCDeviceTensor<float, 3> out, THCDeviceTensor<float, 3> in) {
    out[0][blockIdx.x][threadIdx.x] = in[0][blockIdx.x][in.getSize(2) - 1 - threadIdx.x];
}

/* From a matrix into a 3-D tensor, whose first two dimensions count the rows. */
static int mirror(lua_State *L) {
    THCudaTensor *out = (THCudaTensor *)luaT_checkudata(L, 1, "torch.CudaTensor");
    THCudaTensor *in = (THCudaTensor *)luaT_checkudata(L, 2, "torch.CudaTensor");
    THCDeviceTensor<float, 2> to = toDeviceTensor<float, 3>(NULL, out).downcastOuter<2>();
    THCDeviceTensor<float, 2> from = toDeviceTensor<float, 2>(NULL, in);
    reverse<<<to.getSize(0), to.getSize(1)>>>(to.upcastOuter<3>(), from.upcastOuter<3>());
    return 0;
}

/* y = matrix * x. The build names no library for it. */
static int product(lua_State *L) {
    THCudaTensor *y = (THCudaTensor *)luaT_checkudata(L, 1, "torch.CudaTensor");
    THCudaTensor *matrix = (THCudaTensor *)luaT_checkudata(L, 2, "torch.CudaTensor");
    THCudaTensor *x = (THCudaTensor *)luaT_checkudata(L, 3, "torch.CudaTensor");
    THCudaBlas_Sgemv(NULL, 't', x->size[0], y->size[0], 1, THCudaTensor_data(NULL, matrix),
                     x->size[0], THCudaTensor_data(NULL, x), 1, 0, THCudaTensor_data(NULL, y), 1);
    return 0;
}

LUA_EXTERNC int luaopen_libcusample(lua_State *L) {
    static const luaL_Reg functions[] = {{"Shift_forward", forward},
                                         {"scale", scale},
                                         {"mirror", mirror},
                                         {"product", product},
                                         {NULL, NULL}};
    luaT_pushmetatable(L, "torch.CudaTensor");
    luaT_registeratname(L, functions, "nn");
    return 0;
}
