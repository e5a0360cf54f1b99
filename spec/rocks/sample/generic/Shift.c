#ifndef TH_GENERIC_FILE
#define TH_GENERIC_FILE "generic/Shift.c"
#else

static int sample_(Forward)(lua_State *L) {
    THTensor *input = THTensor_(newContiguous)(luaT_checkudata(L, 2, CLASS));
    THTensor *output = luaT_getfieldcheckudata(L, 1, "output", CLASS);
    real by = luaT_getfieldchecknumber(L, 1, "by");
    THArgCheck(input->nDimension > 1, 2, "a batch expected");
    THTensor_(resizeAs)(output, input);
    for (long i = 0; i < THTensor_(nElement)(input); i++)
        THTensor_(data)(output)[i] = THTensor_(data)(input)[i] + by;
    THTensor_(free)(input);
    return 0;
}

static void sample_(Init)(lua_State *L) {
    static const luaL_Reg functions[] = {{"Shift_forward", sample_(Forward)}, {NULL, NULL}};
    luaT_pushmetatable(L, CLASS);
    luaT_registeratname(L, functions, "nn");
    lua_pop(L, 1);
}

#endif
