/* The C half of gt.pointwise: formulas that scripts make, and the loading of their CPU loops. */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bind/custom.h"
#include "bind/trace.h"
#include "ops/pointwise.h"
#include "system/disk_cache.h"

/* A userdata's user values. */
enum { NAME = 1, SIGNATURE, SOURCE, LOOP_SOURCE, COMPILE };

typedef struct {
    gt_custom_formula formula;
    int arity;
    void *library;
} formula_box;

/* A name that is new each time, since the loader would take a known one for a loaded library. */
static gt_status load_loops(gt_context *ctx, formula_box *box, const char *image, size_t size) {
    const char *folder = getenv("TMPDIR");
    char path[PATH_MAX];
    folder = folder && *folder ? folder : "/tmp";
    snprintf(path, sizeof path, "%s/gtrun-%p-XXXXXX", folder, (void *)box);
    int file = mkstemp(path);
    bool written = file >= 0 && write(file, image, size) == (ssize_t)size;
    const char *why = strerror(errno);
    if (file >= 0 && close(file) == 0 && written && !(box->library = dlopen(path, RTLD_NOW)))
        why = dlerror();
    if (file >= 0)
        unlink(path);
    if (!box->library)
        return gt_fail(ctx, GT_EIO,
                       "%s: its compiled code could not be loaded from %s (%s); set TMPDIR to a "
                       "folder where programs may be written and run",
                       box->formula.info.name, folder, why);
    *(void **)&box->formula.loops[0] = dlsym(box->library, "loop_float");
    *(void **)&box->formula.loops[1] = dlsym(box->library, "loop_double");
    return GT_OK;
}

/* From the disk cache, or else from the compiler. Another machine's code may fail to load. */
static void provide_loops(lua_State *L, gtl_state *state, formula_box *box) {
    lua_getiuservalue(L, lua_upvalueindex(2), COMPILE);
    lua_getiuservalue(L, lua_upvalueindex(2), LOOP_SOURCE);
    const char *source = lua_tostring(L, -1);
    size_t size;
    char *cached = gt_cache_read(source, &size);
    bool loaded = cached && load_loops(state->ctx, box, cached, size) == GT_OK;
    free(cached);
    if (loaded) {
        lua_pop(L, 2);
        return;
    }
    lua_call(L, 1, 1);
    const char *image = luaL_checklstring(L, -1, &size);
    gt_cache_write(source, image, size);
    gtl_check(L, state, load_loops(state->ctx, box, image, size));
    lua_pop(L, 1);
}

/* op([result,] arguments...) -> result */
static int l_call(lua_State *L) {
    gtl_state *state = gtl_get_state(L);
    formula_box *box = lua_touserdata(L, lua_upvalueindex(2));
    const gt_formula_info *info = &box->formula.info;
    if (gtl_is_tracing(L))
        return gtl_trace_foreign(L, info->name);
    int given = lua_gettop(L) - box->arity, tensors = 0;
    if (given != 0 && given != 1)
        gtl_fail(L, "%s: expected %d argument%s, or a result and then those, got %d", info->name,
                 box->arity, box->arity == 1 ? "" : "s", lua_gettop(L));
    const gt_tensor *inputs[GT_MAX_INPUTS];
    gt_scalar k[GT_MAX_SCALARS] = {0};
    for (int i = 0; i < box->arity; i++) {
        if (info->signature[i] == 'T')
            inputs[tensors++] = gtl_check_tensor(L, given + i + 1, info->name);
        else
            k[i - tensors] = gtl_check_scalar(L, given + i + 1, info->name);
    }
    const gt_tensor *first = gtl_to_tensor(L, given + 1 + (int)strcspn(info->signature, "T"));
    if (!box->library && (!first->cuda || state->ctx->host_devices))
        provide_loops(L, state, box);
    gt_tensor *out = given ? gtl_check_tensor(L, 1, info->name)
                           : gtl_push_tensor(L, state, first->type, first->cuda);
    gtl_check(L, state, gt_pointwise_custom(state->ctx, &box->formula, out, inputs, tensors, k));
    if (given)
        lua_settop(L, 1);
    return 1;
}

/* Runs when the state closes, while a host-backed device may still have the loops queued. */
static int unload(lua_State *L) {
    formula_box *box = lua_touserdata(L, 1);
    const gtl_state *state = gtl_find_state(L);
    if (!box->library)
        return 0;
    if (state)
        (void)gt_flush_all(state->ctx); /* nobody is left to tell */
    dlclose(box->library);
    box->library = NULL;
    return 0;
}

/* core.formula(name, signature, CUDA expression, C source, compile) -> function
 * The signature has a T for each tensor and an n for each number. compile(C source) gives the bytes
 * of a shared library. */
static int l_formula(lua_State *L) {
    gtl_state *state = gtl_get_state(L);
    gt_formula_info info = {.id = luaL_checkstring(L, NAME),
                            .name = luaL_checkstring(L, NAME),
                            .signature = luaL_checkstring(L, SIGNATURE),
                            .flags = GT_FLOATING,
                            .real_source = luaL_checkstring(L, SOURCE)};
    luaL_checkstring(L, LOOP_SOURCE);
    int arity = (int)strspn(info.signature, "Tn"), numbers = gt_formula_scalar_count(&info);
    if (arity - numbers < 1 || arity - numbers > GT_MAX_INPUTS || numbers > GT_MAX_SCALARS)
        gtl_fail(L, "gt.pointwise: expected 1 to %d tensors and up to %d numbers, got %d and %d",
                 GT_MAX_INPUTS, GT_MAX_SCALARS, arity - numbers, numbers);
    lua_pushlightuserdata(L, state);
    formula_box *box = lua_newuserdatauv(L, sizeof *box, COMPILE);
    *box = (formula_box){{info, gtl_anchor(L)}, arity};
    for (int i = NAME; i <= COMPILE; i++) {
        lua_pushvalue(L, i);
        lua_setiuservalue(L, -2, i);
    }
    lua_createtable(L, 0, 1);
    lua_pushcfunction(L, unload);
    lua_setfield(L, -2, "__gc");
    lua_setmetatable(L, -2);
    lua_pushcclosure(L, l_call, 2);
    return 1;
}

void gtl_open_formulas(lua_State *L, const gtl_module *module) {
    gtl_set_functions(L, module->core, module->state, (luaL_Reg[]){{"formula", l_formula}, {0}});
}
