/* core.cuda: devices, streams, events, memory and random state, for lua/cutorch to build on. */
#include "bind/bind.h"
#include "queue/queue.h"
#include "queue/room.h"

static const char event_class[] = "cutorch.Event";

typedef struct {
    const gt_backend *backend;
    void *event;
} event_box;

/* The device numbered at `index`, or the current one if that is nil. */
static gt_device *device_at(lua_State *L, int index) {
    gtl_state *state = gtl_get_state(L);
    gt_device *device;
    int64_t number = lua_isnoneornil(L, index) ? state->ctx->current_device
                                               : gtl_check_whole(L, index, "cutorch");
    gtl_check(L, state, gt_cuda_device(state->ctx, number, &device));
    return device;
}

static gt_lane *lane_at(lua_State *L, int index) {
    gt_lane *lane;
    gtl_check(L, gtl_get_state(L), gt_lane_for(gtl_context(L), device_at(L, index), &lane));
    return lane;
}

static int stream_at(lua_State *L, int index) {
    int64_t stream = gtl_check_whole(L, index, "cutorch");
    if (stream < 0 || stream >= GT_MAX_STREAMS)
        gtl_fail(L, "stream %" PRId64 " is out of range 0 to %d", stream, GT_MAX_STREAMS - 1);
    return (int)stream;
}

static int done(lua_State *L, gt_status status) {
    gtl_check(L, gtl_get_state(L), status);
    return 0;
}

static int l_use_host(lua_State *L) {
    int64_t count = gtl_check_whole(L, 1, "--device host");
    return done(L, gt_use_host_devices(gtl_context(L), (int)GT_MAX(-1, GT_MIN(count, INT32_MAX))));
}

/* -> how many devices, and whether the host backs them. Raises if none is usable. */
static int l_count(lua_State *L) {
    gt_context *ctx = gtl_context(L);
    done(L, gt_discover(ctx));
    lua_pushinteger(L, ctx->device_count);
    lua_pushboolean(L, ctx->host_devices);
    return 2;
}

static int l_get_device(lua_State *L) {
    lua_pushinteger(L, gtl_context(L)->current_device);
    return 1;
}

static int l_set_device(lua_State *L) {
    gtl_check_whole(L, 1, "setDevice");
    gtl_context(L)->current_device = device_at(L, 1)->index;
    return 0;
}

static void set_property(void *data, const char *key, const char *text, int64_t number) {
    if (text)
        lua_pushstring(data, text);
    else
        lua_pushinteger(data, number);
    lua_setfield(data, -2, key);
}

static int l_properties(lua_State *L) {
    gt_device *device = device_at(L, 1);
    lua_newtable(L);
    return done(L, device->backend->describe(gtl_context(L), device, set_property, L)) + 1;
}

/* -> a table of the CUDA libraries' versions and files. Works with no driver. */
static int l_libraries(lua_State *L) {
    void (*report)(gt_property_sink *, void *);
    done(L, gt_cuda_symbol(gtl_context(L), "gt_cuda_report", (void **)&report));
    lua_newtable(L);
    report(set_property, L);
    return 1;
}

/* (device) -> whether this Lua state has opened it */
static int l_is_open(lua_State *L) {
    lua_pushboolean(L, gtl_context(L)->lanes[device_at(L, 1)->index] != NULL);
    return 1;
}

/* (device, stream or nil for all). A device that was never used has nothing to wait for. */
static int l_wait(lua_State *L) {
    gt_lane *lane = gtl_context(L)->lanes[device_at(L, 1)->index];
    int stream = lua_isnoneornil(L, 2) ? -1 : stream_at(L, 2);
    return lane ? done(L, gt_wait(lane, stream)) : 0;
}

static int l_wait_all(lua_State *L) { return done(L, gt_wait_all(gtl_context(L))); }

/* (device) -> bytes free, in all, and in the allocator's cache */
static int l_memory(lua_State *L) {
    gt_lane *lane = lane_at(L, 1);
    gt_memory memory;
    done(L, gt_queue_flush(lane));
    gt_room_sweep(lane);
    done(L, gt_lane_memory(lane, &memory));
    lua_pushinteger(L, memory.free_bytes);
    lua_pushinteger(L, memory.total);
    lua_pushinteger(L, memory.cached);
    return 3;
}

/* (device, or 0 for the CPU; restart) -> bytes that tensors and workspaces hold, and their peak */
static int l_held(lua_State *L) {
    gt_context *ctx = gtl_context(L);
    gt_device *device =
        lua_isinteger(L, 1) && lua_tointeger(L, 1) == 0 ? ctx->devices[0] : device_at(L, 1);
    done(L, gt_flush_all(ctx));
    if (device->index > 0 && ctx->lanes[device->index])
        gt_room_sweep(ctx->lanes[device->index]);
    bool restart = lua_toboolean(L, 2);
    lua_pushinteger(L, device->bytes);
    lua_pushinteger(L, device->peak_bytes);
    if (restart)
        device->peak_bytes = device->bytes;
    return 2;
}

static int l_trim(lua_State *L) {
    gt_lane *lane = gtl_context(L)->lanes[device_at(L, 1)->index];
    if (lane) {
        done(L, gt_queue_flush(lane));
        lane->device->backend->trim(lane, true);
    }
    return 0;
}

/* (device [, seed, calls]) -> the seed and the count of calls that its generator had */
static int l_counter(lua_State *L) {
    gt_counter *counter = &gtl_context(L)->counters[device_at(L, 1)->index], old = *counter;
    if (!lua_isnoneornil(L, 2))
        *counter = (gt_counter){(uint64_t)gtl_check_scalar(L, 2, "manualSeed").whole,
                                (uint64_t)gtl_check_scalar(L, 3, "manualSeed").whole};
    lua_pushinteger(L, (lua_Integer)old.seed);
    lua_pushinteger(L, (lua_Integer)old.calls);
    return 2;
}

static int l_get_stream(lua_State *L) {
    lua_pushinteger(L, gtl_context(L)->current_stream);
    return 1;
}

static int l_set_stream(lua_State *L) {
    return done(L, gt_set_stream(gtl_context(L), stream_at(L, 1)));
}

static event_box *to_event(lua_State *L, int index) {
    event_box *box = luaL_testudata(L, index, event_class);
    return box && lua_rawlen(L, index) == sizeof *box ? box : NULL;
}

/* (device, stream) -> an event at the point that the stream has reached */
static int l_record(lua_State *L) {
    gt_lane *lane = lane_at(L, 1);
    int stream = stream_at(L, 2);
    event_box *box = gtl_new_object(L, gtl_get_state(L), sizeof *box, 0);
    *box = (event_box){lane->device->backend, NULL};
    luaL_setmetatable(L, event_class);
    done(L, gt_queue_flush(lane));
    return done(L, box->backend->event_record(lane, stream, &box->event)) + 1;
}

/* (event, device, stream): the stream's later work waits for the event */
static int l_await(lua_State *L) {
    const event_box *box = to_event(L, 1);
    if (!box)
        gtl_fail_argument(L, 1, "waitOn", "an event");
    gt_lane *lane = lane_at(L, 2);
    int stream = stream_at(L, 3);
    done(L, gt_queue_flush(lane));
    return box->event ? done(L, box->backend->event_wait(lane, stream, box->event)) : 0;
}

/* (event, device): the host waits for the event, and for none of the work after it */
static int l_finish(lua_State *L) {
    const event_box *box = to_event(L, 1);
    if (!box)
        gtl_fail_argument(L, 1, "finish", "an event");
    gt_lane *lane = lane_at(L, 2);
    return box->event ? done(L, box->backend->event_finish(lane, box->event)) : 0;
}

static int l_collect_event(lua_State *L) {
    event_box *box = to_event(L, 1);
    if (box && box->event) {
        box->backend->event_free(box->event);
        box->event = NULL;
    }
    return 0;
}

/* (device, peer [, enable]) -> whether the first may reach the memory of the second */
static int l_peer_access(lua_State *L) {
    gt_lane *lane = lane_at(L, 1), *peer = lane_at(L, 2);
    bool enabled;
    done(L, lane->device->backend->peer_access(
                lane, peer, lua_isnoneornil(L, 3) ? -1 : lua_toboolean(L, 3), &enabled));
    lua_pushboolean(L, enabled);
    return 1;
}

/* (an empty CPU storage): from now on its memory is page-locked for the current device */
static int l_pin(lua_State *L) {
    gt_storage *storage = gtl_check_storage(L, 1, "pin");
    if (storage->block || storage->device->index > 0)
        gtl_fail_argument(L, 1, "pin", "an empty CPU storage");
    storage->pinned = device_at(L, 2);
    return 0;
}

/* (storage) -> whether both the host and a device can address its memory */
static int l_is_pinned(lua_State *L) {
    lua_pushboolean(L, gtl_check_storage(L, 1, "isManaged")->pinned != NULL);
    return 1;
}

/* (a pinned storage) -> the same memory as a Cuda storage, or the reverse */
static int l_other_side(lua_State *L) {
    gtl_state *state = gtl_get_state(L);
    gt_storage *base = gtl_check_storage(L, 1, "UVA");
    if (!base->pinned || !base->block)
        gtl_fail_argument(L, 1, "UVA", "a pinned storage that is not empty");
    bool cuda = base->device->index == 0;
    gt_storage *twin = gtl_push_new_storage(L, state, base->type, cuda, 0);
    done(L, gt_storage_borrow(state->ctx, twin, base, base->block->data, base->size));
    twin->pinned = base->pinned;
    twin->device = twin->block->device = cuda ? base->pinned : state->ctx->devices[0];
    return 1;
}

void gtl_open_devices(lua_State *L, const gtl_module *module) {
    static const luaL_Reg functions[] = {
        {"use_host", l_use_host},
        {"count", l_count},
        {"get_device", l_get_device},
        {"set_device", l_set_device},
        {"properties", l_properties},
        {"libraries", l_libraries},
        {"is_open", l_is_open},
        {"wait", l_wait},
        {"wait_all", l_wait_all},
        {"memory", l_memory},
        {"held", l_held},
        {"trim", l_trim},
        {"counter", l_counter},
        {"get_stream", l_get_stream},
        {"set_stream", l_set_stream},
        {"record", l_record},
        {"await", l_await},
        {"finish", l_finish},
        {"peer_access", l_peer_access},
        {"pin", l_pin},
        {"is_pinned", l_is_pinned},
        {"other_side", l_other_side},
        {0},
    };
    luaL_newmetatable(L, event_class);
    lua_pushcfunction(L, l_collect_event);
    lua_setfield(L, -2, "__gc");
    lua_newtable(L);
    gtl_set_functions(L, -1, module->state, functions);
    lua_setfield(L, module->core, "cuda");
}
