/* A board: messages under string keys, which every thread may read and replace. */
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "modules/threads/threads.h"

typedef struct {
    const char *key; /* follows the entry in memory, unless this only stands for one in a search */
    size_t length;
    gt_message *message;
} entry;

typedef struct {
    gt_shared base;
    void *entries;               /* a tree of <search.h> */
    _Atomic lua_Integer version; /* counts the changes */
} board;

static void free_entry(void *data) {
    gt_message_free(((entry *)data)->message);
    free(data);
}

static void clear(gt_shared *object) { tdestroy(((board *)object)->entries, free_entry); }

static const gt_shared_kind board_kind = {"threads.Board", sizeof(board), clear};

static int compare(const void *first, const void *second) {
    const entry *a = first, *b = second;
    return a->length == b->length  ? memcmp(a->key, b->key, a->length)
           : a->length < b->length ? -1
                                   : 1;
}

static entry check_key(lua_State *L) {
    entry wanted = {0};
    wanted.key = luaL_checklstring(L, 2, &wanted.length);
    return wanted;
}

/* (board, key) -> the list or nil, and the board's version */
static int l_get(lua_State *L) {
    board *b = gt_shared_check(L, 1, &board_kind);
    entry wanted = check_key(L);
    gt_message **owner = gt_message_push_owner(L);
    pthread_mutex_lock(&gt_shared_lock);
    entry **found = tfind(&wanted, &b->entries, compare);
    *owner = found ? gt_message_retain((*found)->message) : NULL;
    lua_Integer version = b->version;
    pthread_mutex_unlock(&gt_shared_lock);
    if (*owner)
        gt_message_unpack(L, *owner);
    else
        lua_pushnil(L);
    gt_message_free(*owner);
    *owner = NULL;
    lua_pushinteger(L, version);
    return 2;
}

/* With the lock held. Gives the entry that is now out of the tree, or NULL. */
static entry *exchange(board *b, const entry *wanted, entry *added) {
    entry **found = tfind(wanted, &b->entries, compare), *old = found ? *found : NULL;
    if (old && added)
        *found = added;
    else if (old)
        tdelete(wanted, &b->entries, compare);
    else if (added && !tsearch(added, &b->entries, compare))
        return added;
    return old;
}

/* (board, key, list or nil) -> its new version */
static int l_put(lua_State *L) {
    board *b = gt_shared_check(L, 1, &board_kind);
    entry wanted = check_key(L), *added = NULL;
    if (!lua_isnoneornil(L, 3)) {
        gt_message **owner = gt_message_pack(L, 3);
        added = malloc(sizeof *added + wanted.length);
        if (!added)
            gtrun_error(L, "out of host memory");
        *added = (entry){memcpy(added + 1, wanted.key, wanted.length), wanted.length, *owner};
        *owner = NULL;
    }
    pthread_mutex_lock(&gt_shared_lock);
    entry *dropped = exchange(b, &wanted, added);
    lua_Integer version = ++b->version;
    pthread_mutex_unlock(&gt_shared_lock);
    bool refused = added && dropped == added;
    if (dropped) /* outside the lock, which releasing the objects in it takes */
        free_entry(dropped);
    if (refused)
        gtrun_error(L, "out of host memory");
    lua_pushinteger(L, version);
    return 1;
}

typedef struct {
    char *bytes;
    size_t room, needed;
} listing;

static void list_key(const void *node, VISIT visit, void *data) {
    const entry *each = *(entry *const *)node;
    listing *keys = data;
    if (visit != postorder && visit != leaf)
        return;
    size_t at = keys->needed;
    keys->needed += sizeof each->length + each->length;
    if (keys->needed <= keys->room) {
        memcpy(keys->bytes + at, &each->length, sizeof each->length);
        memcpy(keys->bytes + at + sizeof each->length, each->key, each->length);
    }
}

/* (board) -> its keys, one after another as string.pack's "s" writes them */
static int l_keys(lua_State *L) {
    const board *b = gt_shared_check(L, 1, &board_kind);
    listing keys = {0};
    do { /* Lua may not allocate under the lock, and the board may grow meanwhile */
        lua_settop(L, 1);
        keys = (listing){lua_newuserdatauv(L, 2 * keys.needed, 0), 2 * keys.needed};
        pthread_mutex_lock(&gt_shared_lock);
        twalk_r(b->entries, list_key, &keys);
        pthread_mutex_unlock(&gt_shared_lock);
    } while (keys.needed > keys.room);
    lua_pushlstring(L, keys.bytes, keys.needed);
    return 1;
}

static int l_version(lua_State *L) {
    lua_pushinteger(L, ((const board *)gt_shared_check(L, 1, &board_kind))->version);
    return 1;
}

static int l_new(lua_State *L) {
    gt_shared_push_new(L, &board_kind);
    return 1;
}

void gt_open_boards(lua_State *L) {
    gt_shared_new_class(
        L, &board_kind,
        (luaL_Reg[]){
            {"get", l_get}, {"put", l_put}, {"keys", l_keys}, {"version", l_version}, {0}});
    lua_pop(L, 1);
    luaL_setfuncs(L, (luaL_Reg[]){{"new_board", l_new}, {0}}, 0);
}
