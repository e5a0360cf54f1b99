/* Lists of values on their way from one Lua state to another. */
#include <stdlib.h>
#include <string.h>

#include "modules/threads/threads.h"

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
    atomic_int references;
    int count;
    item items[];
};

static const char owner_class[] = "threads.Message";

gt_message *gt_message_retain(gt_message *message) {
    message->references++;
    return message;
}

void gt_message_free(gt_message *message) {
    if (!message || --message->references > 0)
        return;
    for (int i = 0; i < message->count; i++) {
        const item *each = &message->items[i];
        if (each->kind == STRING)
            free(each->text);
        else if (each->kind == STORAGE)
            gtl_release_shared_storage(each->storage);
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
    gt_message **owner = gtl_push_finalised(L, sizeof(gt_message *));
    *owner = NULL;
    if (luaL_newmetatable(L, owner_class)) {
        lua_pushcfunction(L, l_collect);
        lua_setfield(L, -2, "__gc");
    }
    lua_setmetatable(L, -2);
    return owner;
}

static item pack_string(lua_State *L) {
    size_t length;
    const char *text = lua_tolstring(L, -1, &length);
    char *copy = malloc(length + 1);
    if (!copy)
        gtrun_error(L, "out of host memory");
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
    gt_storage *storage = gtl_share_storage(L, -1);
    if (storage)
        return (item){STORAGE, .storage = storage};
    gt_shared *object = gt_shared_check(L, -1, NULL);
    gt_shared_retain(object);
    return (item){SHARED, .object = object};
}

gt_message **gt_message_pack(lua_State *L, int index) {
    luaL_checktype(L, index, LUA_TTABLE);
    int count = (int)lua_rawlen(L, index);
    gt_message **owner = gt_message_push_owner(L);
    gt_message *message = *owner = calloc(1, sizeof *message + (size_t)count * sizeof(item));
    if (!message)
        gtrun_error(L, "out of host memory");
    message->references = 1;
    for (; message->count < count; message->count++) {
        lua_rawgeti(L, index, message->count + 1);
        message->items[message->count] = pack_top(L);
        lua_pop(L, 1);
    }
    gtl_hand_off(L);
    return owner;
}

static void unpack_item(lua_State *L, const item *each) {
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
        gtl_push_shared_storage(L, each->storage);
        break;
    case SHARED:
        gt_shared_push(L, each->object);
        break;
    }
}

void gt_message_unpack(lua_State *L, const gt_message *message) {
    lua_createtable(L, message->count, 0);
    for (int i = 0; i < message->count; i++) {
        unpack_item(L, &message->items[i]);
        lua_rawseti(L, -2, i + 1);
    }
}

void gt_message_add_strings(lua_State *L, const gt_message *message) {
    for (const item *each = message->items; each < message->items + message->count; each++) {
        if (each->kind == STRING) {
            lua_pushlstring(L, each->text, (size_t)each->whole);
            lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
        }
    }
}
