/* A queue of messages, each for whichever thread asks first or for one in particular. */
#include <stdlib.h>
#include <string.h>

#include "modules/threads/threads.h"

typedef struct entry {
    struct entry *next;
    lua_Integer address; /* 0 for anyone */
    gt_message *message;
} entry;

typedef struct {
    gt_shared base;
    entry *first;
    lua_Integer count, capacity;
    bool closed;
    char *serializer; /* the Lua module that its users write messages with */
} queue;

static void clear(gt_shared *object) {
    for (entry *each = ((queue *)object)->first, *next; each; each = next) {
        next = each->next;
        gt_message_free(each->message);
        free(each);
    }
    free(((queue *)object)->serializer);
}

static const gt_shared_kind queue_kind = {"threads.Queue", sizeof(queue), clear};

/* (serializer [, capacity]) */
static int l_new(lua_State *L) {
    const char *serializer = luaL_checkstring(L, 1);
    lua_Integer capacity = luaL_optinteger(L, 2, LUA_MAXINTEGER);
    queue *q = gt_shared_push_new(L, &queue_kind);
    q->capacity = capacity;
    q->serializer = strdup(serializer);
    if (!q->serializer)
        gtrun_error(L, "out of host memory");
    return 1;
}

static int l_serializer(lua_State *L) {
    lua_pushstring(L, ((const queue *)gt_shared_check(L, 1, &queue_kind))->serializer);
    return 1;
}

/* (queue, list [, address]): waits while the queue is full */
static int l_push(lua_State *L) {
    queue *q = gt_shared_check(L, 1, &queue_kind);
    lua_Integer address = luaL_optinteger(L, 3, 0);
    lua_settop(L, 2);
    gt_waiting waiting = gt_waiting_start(L, 3);
    gt_message **owner = gt_message_pack(L, 2);
    entry *added = malloc(sizeof *added);
    if (!added)
        gtrun_error(L, "out of host memory");
    pthread_mutex_lock(&gt_shared_lock);
    while (q->count >= q->capacity && gt_waiting_sleep(&waiting, &q->base))
        continue;
    if (waiting.outcome == GT_WAITING) {
        entry **end = &q->first;
        while (*end)
            end = &(*end)->next;
        *added = (entry){NULL, address, *owner};
        *end = added;
        *owner = NULL;
        q->count++;
        pthread_cond_broadcast(&q->base.changed);
    } else {
        free(added);
    }
    pthread_mutex_unlock(&gt_shared_lock);
    gt_waiting_check(L, &waiting);
    return 0;
}

static gt_message *take(queue *q, lua_Integer address) {
    entry **link = &q->first;
    while (*link && (*link)->address != 0 && (*link)->address != address)
        link = &(*link)->next;
    entry *found = *link;
    if (!found)
        return NULL;
    gt_message *message = found->message;
    *link = found->next;
    free(found);
    if (q->count-- == q->capacity)
        pthread_cond_broadcast(&q->base.changed);
    return message;
}

/* (queue [, address [, seconds]]) -> a list; nothing once the time is up or the queue is closed and
 * has no more */
static int l_pop(lua_State *L) {
    queue *q = gt_shared_check(L, 1, &queue_kind);
    lua_Integer address = luaL_optinteger(L, 2, 0);
    gt_waiting waiting = gt_waiting_start(L, 3);
    gt_message **owner = gt_message_push_owner(L);
    pthread_mutex_lock(&gt_shared_lock);
    do
        *owner = take(q, address);
    while (!*owner && !q->closed && gt_waiting_sleep(&waiting, &q->base));
    pthread_mutex_unlock(&gt_shared_lock);
    gt_waiting_check(L, &waiting);
    if (!*owner)
        return 0;
    gt_message_unpack(L, *owner);
    gt_message_free(*owner);
    *owner = NULL;
    return 1;
}

static int l_close(lua_State *L) {
    queue *q = gt_shared_check(L, 1, &queue_kind);
    pthread_mutex_lock(&gt_shared_lock);
    q->closed = true;
    pthread_cond_broadcast(&q->base.changed);
    pthread_mutex_unlock(&gt_shared_lock);
    return 0;
}

/* (queue) -> the strings in its messages, which it drops. For a finaliser: nothing that it makes
 * while its state closes is finalised in turn, so it must not take storages. */
static int l_drain(lua_State *L) {
    queue *q = gt_shared_check(L, 1, &queue_kind);
    gt_message **owner = gt_message_push_owner(L);
    lua_newtable(L);
    for (;;) {
        pthread_mutex_lock(&gt_shared_lock);
        *owner = take(q, 0);
        pthread_mutex_unlock(&gt_shared_lock);
        if (!*owner)
            return 1;
        gt_message_add_strings(L, *owner);
        gt_message_free(*owner);
    }
}

/* (queue) -> how many messages it holds */
static int l_count(lua_State *L) {
    const queue *q = gt_shared_check(L, 1, &queue_kind);
    pthread_mutex_lock(&gt_shared_lock);
    lua_Integer count = q->count;
    pthread_mutex_unlock(&gt_shared_lock);
    lua_pushinteger(L, count);
    return 1;
}

void gt_open_queues(lua_State *L) {
    gt_shared_new_class(L, &queue_kind,
                        (luaL_Reg[]){{"push", l_push},
                                     {"pop", l_pop},
                                     {"close", l_close},
                                     {"drain", l_drain},
                                     {"count", l_count},
                                     {"serializer", l_serializer},
                                     {0}});
    lua_setfield(L, -2, "queue_class");
    luaL_setfuncs(L, (luaL_Reg[]){{"new_queue", l_new}, {0}}, 0);
}
