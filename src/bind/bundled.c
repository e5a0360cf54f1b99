/* The functions of bundled.h. */
#include "bind/bundled.h"

#include <stdlib.h>

#include "bind/embed.h"
#include "door/transfer.h"
#include "runtime/runtime.h"

const char *gtl_push_description(lua_State *L, int index) {
    return lua_pushstring(L, gtl_describe(L, index).text);
}

void *gtl_push_finalised(lua_State *L, size_t size) {
    gtl_state *state = gtl_find_state(L); /* NULL once the state is closing */
    return state ? gtl_new_object(L, state, size, 0) : lua_newuserdatauv(L, size, 0);
}

struct gtl_heritage {
    gt_settings settings;
    int host_devices;
};

gtl_heritage *gtl_copy_heritage(lua_State *L) {
    const gt_context *ctx = gtl_open_state(L, __func__)->ctx;
    gtl_heritage *heritage = malloc(sizeof *heritage);
    if (!heritage)
        gtl_fail(L, "out of host memory");
    *heritage = (gtl_heritage){ctx->settings, ctx->host_devices};
    return heritage;
}

void gtl_inherit(lua_State *L, const gtl_heritage *heritage) {
    gtl_add_packages(L);
    gtl_require(L, "gtrun.core");
    lua_pop(L, 1);
    gtl_state *state = gtl_open_state(L, __func__);
    state->ctx->settings = heritage->settings;
    if (heritage->host_devices)
        gtl_check(L, state, gt_use_host_devices(state->ctx, heritage->host_devices));
}

/* Tags and queued ops are one state's secrets, so a shared Cuda storage has neither. */
gt_storage *gtl_share_storage(lua_State *L, int index) {
    gt_storage *storage = gtl_to_storage(L, index);
    if (!storage)
        return NULL;
    if (storage->device->index > 0) {
        gtl_state *state = gtl_open_state(L, __func__);
        gt_tensor all = gt_storage_span(storage, 0, storage->size);
        void *data;
        gtl_check(L, state, gt_tensor_expose(state->ctx, &all, true, &data));
        storage->escaped = state->shares_cuda = true;
    }
    gt_storage_retain(storage);
    return storage;
}

void gtl_push_shared_storage(lua_State *L, gt_storage *storage) {
    gtl_state *state = gtl_open_state(L, __func__);
    state->shares_cuda |= storage->device->index > 0;
    gtl_push_storage(L, state, storage);
    gtl_pace_collector(L, state); /* memory that another thread allocated is now this one's too */
}

void gtl_release_shared_storage(gt_storage *storage) { gt_storage_release(storage); }

/* Each state has streams of its own, which nothing else orders. */
void gtl_hand_off(lua_State *L) {
    gtl_state *state = gtl_find_state(L);
    if (state && state->shares_cuda)
        gtl_check(L, state, gt_wait_all(state->ctx));
}
