/* Lists of values on their way from one Lua state to another. */
#include <stdlib.h>
#include <string.h>

#include "door/transfer.h"
#include "modules/threads/threads.h"
#include "runtime/runtime.h"

typedef enum { BOOLEAN, INTEGER, NUMBER, STRING, STORAGE, SHARED } item_kind;

typedef struct {
    item_kind kind;
    lua_Integer whole; /* a boolean, an integer, or the length of a string */
    union {
        lua_Number number;
        char *text;
        gt_storage *storage;
        gt_shared *object;
    };
} item;

struct gt_message {
    int count;
    item items[];
};

static const char owner_class[] = "threads.Message";

/* In the registry of a state that has sent or received a Cuda storage. */
static const char shares_cuda_key = 0;

void gt_message_free(gt_message *message) {
    for (int i = 0; message && i < message->count; i++) {
        const item *each = &message->items[i];
        if (each->kind == STRING)
            free(each->text);
        else if (each->kind == STORAGE)
            gt_storage_release(each->storage);
        else if (each->kind == SHARED)
            gt_shared_release(each->object);
    }
    free(message);
}

static int l_collect(lua_State *L) {
    gt_message **owner = luaL_checkudata(L, 1, owner_class);
    gt_message_free(*owner);
    *owner = NULL;
    return 0;
}

gt_message **gt_message_push_owner(lua_State *L) {
    gt_message **owner = lua_newuserdatauv(L, sizeof(gt_message *), 0);
    *owner = NULL;
    if (luaL_newmetatable(L, owner_class)) {
        lua_pushcfunction(L, l_collect);
        lua_setfield(L, -2, "__gc");
    }
    lua_setmetatable(L, -2);
    return owner;
}

static void note_cuda(lua_State *L) {
    lua_pushboolean(L, true);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &shares_cuda_key);
}

/* Each state has streams of its own, which nothing else orders. */
void gt_hand_off(lua_State *L) {
    bool shares = lua_rawgetp(L, LUA_REGISTRYINDEX, &shares_cuda_key) != LUA_TNIL;
    lua_pop(L, 1);
    if (shares)
        gtl_check(L, gtl_get_state(L), gt_wait_all(gtl_context(L)));
}

/* Tags and queued ops are one thread's secrets, so a shared Cuda storage has neither. */
static void prepare_storage(lua_State *L, gt_storage *storage) {
    if (storage->device->index == 0)
        return;
    gt_tensor all = gt_storage_span(storage, 0, storage->size);
    void *data;
    gtl_check(L, gtl_get_state(L), gt_tensor_expose(gtl_context(L), &all, true, &data));
    storage->escaped = true;
    note_cuda(L);
}

static item pack_string(lua_State *L) {
    size_t length;
    const char *text = lua_tolstring(L, -1, &length);
    char *copy = malloc(length + 1);
    if (!copy)
        gtl_fail(L, "out of host memory");
    return (item){STRING, (lua_Integer)length, .text = memcpy(copy, text, length)};
}

static item pack_top(lua_State *L) {
    if (lua_isboolean(L, -1))
        return (item){BOOLEAN, lua_toboolean(L, -1)};
    if (lua_isinteger(L, -1))
        return (item){INTEGER, lua_tointeger(L, -1)};
    if (lua_type(L, -1) == LUA_TNUMBER)
        return (item){NUMBER, .number = lua_tonumber(L, -1)};
    if (lua_type(L, -1) == LUA_TSTRING)
        return pack_string(L);
    gt_storage *storage = gtl_to_storage(L, -1);
    if (storage) {
        prepare_storage(L, storage);
        gt_storage_retain(storage);
        return (item){STORAGE, .storage = storage};
    }
    gt_shared *object = gt_shared_check(L, -1, NULL);
    gt_shared_retain(object);
    return (item){SHARED, .object = object};
}

gt_message **gt_message_pack(lua_State *L, int index) {
    luaL_checktype(L, index, LUA_TTABLE);
    int count = (int)GT_MIN(lua_rawlen(L, index), INT32_MAX);
    gt_message **owner = gt_message_push_owner(L);
    gt_message *message = *owner = calloc(1, sizeof *message + (size_t)count * sizeof(item));
    if (!message)
        gtl_fail(L, "out of host memory");
    for (; message->count < count; message->count++) {
        lua_rawgeti(L, index, message->count + 1);
        message->items[message->count] = pack_top(L);
        lua_pop(L, 1);
    }
    gt_hand_off(L);
    return owner;
}

static void unpack_item(lua_State *L, gtl_state *state, const item *each) {
    switch (each->kind) {
    case BOOLEAN:
        lua_pushboolean(L, (int)each->whole);
        break;
    case INTEGER:
        lua_pushinteger(L, each->whole);
        break;
    case NUMBER:
        lua_pushnumber(L, each->number);
        break;
    case STRING:
        lua_pushlstring(L, each->text, (size_t)each->whole);
        break;
    case STORAGE:
        if (each->storage->device->index > 0)
            note_cuda(L);
        gtl_push_storage(L, state, each->storage);
        /* Memory that another thread allocated is now this one's to collect. */
        state->ctx->allocated = true;
        break;
    case SHARED:
        gt_shared_push(L, each->object);
        break;
    }
}

void gt_message_unpack(lua_State *L, const gt_message *message) {
    gtl_state *state = gtl_get_state(L);
    lua_createtable(L, message->count, 0);
    for (int i = 0; i < message->count; i++) {
        unpack_item(L, state, &message->items[i]);
        lua_rawseti(L, -2, i + 1);
    }
    gtl_check(L, state, GT_OK);
}

void gt_message_add_strings(lua_State *L, const gt_message *message) {
    for (const item *each = message->items; each < message->items + message->count; each++) {
        if (each->kind == STRING) {
            lua_pushlstring(L, each->text, (size_t)each->whole);
            lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
        }
    }
}
