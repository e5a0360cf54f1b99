#include "THC.h"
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

LUA_EXTERNC int luaopen_libcusample(lua_State *L) {
    static const luaL_Reg functions[] = {{"Shift_forward", forward}, {NULL, NULL}};
    luaT_pushmetatable(L, "torch.CudaTensor");
    luaT_registeratname(L, functions, "nn");
    return 0;
}
