/* Lua values written down as words. */
#include "bind/notes.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

/* A value's first word is its kind, with a payload above that if the kind names one. */
typedef enum {
    END, /* of a list or a table */
    NIL,
    BOOLEAN,  /* with its truth */
    INTEGER,  /* then the number */
    FLOAT,    /* then its bits */
    VIEW,     /* with type, device and so on; then the fields below */
    REPEAT,   /* with the place of a tensor among the call's objects */
    SIZES,    /* with their count; then each */
    TABLE,    /* then keys and values in turn, and END */
    IDENTITY, /* then an address, by which the anchors have the value */
} kind;

enum { KIND_BITS = 4, DEEPEST = 4, NO_MEMORY = -1, CHANGED = -1 };
enum { HEAD, MEMORY, OFFSET, LABEL, SHAPE }; /* the words of a view; sizes and strides alternate */
enum { CUDA = 1, LABELLED = 2, STANDS_IN = 4, DIM_SHIFT = 8, TYPE_SHIFT = 16, DEVICE_SHIFT = 24 };

/* Keys of the anchors, besides addresses. */
static lua_Integer object_key(int place) { return place + 1; }
static lua_Integer loan_key(int place) { return -2 * (lua_Integer)place - 1; }
static lua_Integer sizes_key(int at) { return -2 * (lua_Integer)at - 2; }

void *gtl_notes_grow(lua_State *L, void *items, int count, int *room, size_t size) {
    if (count < *room)
        return items;
    void *grown = count < INT32_MAX / 4 ? realloc(items, (size_t)(2 * count + 16) * size) : NULL;
    if (!grown)
        gtl_fail(L, "out of host memory");
    *room = 2 * count + 16;
    return grown;
}

/* ---- Storages and objects ---- */

static int memory_of(gtl_pen *pen, const gt_tensor *t) {
    lua_State *L = pen->L;
    gtl_notes *n = pen->notes;
    if (!t->storage)
        return NO_MEMORY;
    bool known = lua_rawgetp(L, pen->anchors, t->storage) == LUA_TNUMBER;
    int number = (int)lua_tointeger(L, -1);
    lua_pop(L, 1);
    if (known)
        return number;
    while (n->next_memory < n->memory_count && n->memories[n->next_memory].kept)
        n->next_memory++;
    n->memories =
        gtl_notes_grow(L, n->memories, n->memory_count, &n->memory_room, sizeof *n->memories);
    number = n->next_memory;
    lua_pushinteger(L, number);
    lua_rawsetp(L, pen->anchors, t->storage);
    n->memories[number] = (gtl_noted_memory){t->storage, pen->keeps ? 0 : t->offset, pen->keeps};
    gt_storage_retain(t->storage);
    n->next_memory++;
    n->memory_count = GT_MAX(n->memory_count, n->next_memory);
    return number;
}

static gtl_tensor_box *box_of(gt_tensor *t) {
    return (gtl_tensor_box *)((char *)t - offsetof(gtl_tensor_box, tensor));
}

static void add_object(gtl_pen *pen, gt_tensor *t, int at) {
    gtl_notes *n = pen->notes;
    n->objects =
        gtl_notes_grow(pen->L, n->objects, n->object_count, &n->object_room, sizeof *n->objects);
    box_of(t)->place = n->object_count;
    n->objects[n->object_count++] = (gtl_noted_object){t, at};
}

/* The same for the tensor at a stack index, which the anchors then hold. */
static void hold_object(gtl_pen *pen, int index, gt_tensor *t, int at) {
    gtl_notes *n = pen->notes;
    lua_pushvalue(pen->L, index);
    lua_rawseti(pen->L, pen->anchors, object_key(n->object_count));
    add_object(pen, t, at);
    n->most_objects = GT_MAX(n->most_objects, n->object_count);
}

/* ---- Views ---- */

static int64_t head_of(const gt_tensor *t) {
    int64_t device = t->storage ? t->storage->device->index : 0;
    int64_t payload = (t->cuda ? CUDA : 0) | (t->label ? LABELLED : 0) |
                      (t->label < 0 ? STANDS_IN : 0) | t->dim << DIM_SHIFT |
                      (int64_t)t->type << TYPE_SHIFT | device << DEVICE_SHIFT;
    return payload << KIND_BITS | VIEW;
}

static int64_t label_of(const gtl_notes *n, const gt_tensor *t) {
    return t->label ? llabs(t->label) - n->last_label : 0;
}

static bool is_view_at(const gtl_notes *n, int at, const gt_tensor *t) {
    const int64_t *w = n->words + at;
    if (w[HEAD] != head_of(t) || w[LABEL] != label_of(n, t))
        return false;
    gtl_noted_memory memory =
        w[MEMORY] == NO_MEMORY ? (gtl_noted_memory){0} : n->memories[w[MEMORY]];
    if (t->storage != memory.storage || t->offset != memory.origin + w[OFFSET] ||
        (!t->storage && w[MEMORY] != NO_MEMORY))
        return false;
    for (int d = 0; d < t->dim; d++)
        if (w[SHAPE + 2 * d] != t->size[d] || w[SHAPE + 2 * d + 1] != t->stride[d])
            return false;
    return true;
}

/* Makes t the view that the pen is at. */
static void read_view(gtl_pen *pen, gt_tensor *t) {
    const gtl_notes *n = pen->notes;
    const int64_t *w = n->words + pen->at;
    int64_t payload = w[HEAD] >> KIND_BITS, label = n->last_label + w[LABEL];
    gtl_noted_memory memory =
        w[MEMORY] == NO_MEMORY ? (gtl_noted_memory){0} : n->memories[w[MEMORY]];
    if (t->storage != memory.storage) {
        if (memory.storage)
            gt_storage_retain(memory.storage);
        if (t->storage)
            gt_storage_release(t->storage);
        t->storage = memory.storage;
    }
    t->offset = memory.origin + w[OFFSET];
    t->type = (gt_dtype)(payload >> TYPE_SHIFT & 0xFF);
    t->cuda = payload & CUDA;
    t->label = payload & STANDS_IN ? -label : payload & LABELLED ? label : 0;
    t->dim = (int)(payload >> DIM_SHIFT & 0xFF);
    for (int d = 0; d < t->dim; d++) {
        t->size[d] = w[SHAPE + 2 * d];
        t->stride[d] = w[SHAPE + 2 * d + 1];
    }
    pen->at += SHAPE + 2 * t->dim;
}

/* ---- Writing and comparing, which are one walk ---- */

static void append(gtl_pen *pen, int64_t value) {
    gtl_notes *n = pen->notes;
    n->words = gtl_notes_grow(pen->L, n->words, n->word_count, &n->word_room, sizeof *n->words);
    n->words[n->word_count++] = value;
}

/* Each word tells how many follow, so a pen that has found no difference stays inside the notes. */
static inline void pass_word(gtl_pen *pen, int64_t value) {
    if (pen->mode == GTL_PEN_READS && pen->notes->words[pen->at++] != value)
        pen->mode = GTL_PEN_DIFFERS;
    else if (pen->mode == GTL_PEN_WRITES)
        append(pen, value);
}

static void pass_view(gtl_pen *pen, const gt_tensor *t) {
    const gtl_notes *n = pen->notes;
    if (pen->mode == GTL_PEN_DIFFERS)
        return;
    if (pen->mode == GTL_PEN_READS && is_view_at(n, pen->at, t)) { /* and needs no search */
        pen->at += SHAPE + 2 * t->dim;
        return;
    }
    int memory = memory_of(pen, t);
    pass_word(pen, head_of(t));
    pass_word(pen, memory);
    pass_word(pen, t->offset - (memory == NO_MEMORY ? 0 : n->memories[memory].origin));
    pass_word(pen, label_of(n, t));
    for (int d = 0; d < t->dim; d++) {
        pass_word(pen, t->size[d]);
        pass_word(pen, t->stride[d]);
    }
}

static void pass_tensor(gtl_pen *pen, int index, gt_tensor *t) {
    const gtl_notes *n = pen->notes;
    int place = box_of(t)->place;
    if (place >= pen->floor && place < n->object_count && n->objects[place].tensor == t) {
        pass_word(pen, (place - pen->floor) << KIND_BITS | REPEAT);
        return;
    }
    hold_object(pen, index, t, pen->mode == GTL_PEN_WRITES ? n->word_count : pen->at);
    pass_view(pen, t);
}

static void pass_identity(gtl_pen *pen, int index) {
    const void *address = lua_topointer(pen->L, index);
    pass_word(pen, IDENTITY);
    pass_word(pen, (intptr_t)address);
    if (pen->mode == GTL_PEN_WRITES) {
        lua_pushvalue(pen->L, index);
        lua_rawsetp(pen->L, pen->anchors, address);
    }
}

static void pass_value(gtl_pen *pen, int index, int depth);

static void pass_table(gtl_pen *pen, int index, int depth) {
    lua_State *L = pen->L;
    luaL_checkstack(L, 8, NULL);
    if (depth == DEEPEST || lua_getmetatable(L, index)) {
        lua_pop(L, depth != DEEPEST);
        pen->mode = GTL_PEN_DIFFERS;
        return;
    }
    pass_word(pen, TABLE);
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
        pass_value(pen, lua_gettop(L) - 1, DEEPEST);
        pass_value(pen, lua_gettop(L), depth + 1);
    }
    pass_word(pen, END);
}

static void pass_userdata(gtl_pen *pen, int index) {
    gt_tensor *t = gtl_to_tensor(pen->L, index);
    const gt_storage *storage = t ? NULL : gtl_to_storage(pen->L, index);
    if (t) {
        pass_tensor(pen, index, t);
    } else if (!storage) {
        pass_identity(pen, index);
    } else if (gtl_is_sizes(pen->L, index) && storage->size <= GT_MAX_DIMS) {
        pass_word(pen, storage->size << KIND_BITS | SIZES);
        for (int i = 0; i < storage->size; i++)
            pass_word(pen, ((const int64_t *)storage->block->data)[i]);
    } else {
        pen->mode = GTL_PEN_DIFFERS;
    }
}

static void pass_value(gtl_pen *pen, int index, int depth) {
    lua_State *L = pen->L;
    int type = lua_type(L, index);
    if (type == LUA_TUSERDATA) {
        pass_userdata(pen, index);
    } else if (type == LUA_TNUMBER && lua_isinteger(L, index)) {
        pass_word(pen, INTEGER);
        pass_word(pen, lua_tointeger(L, index));
    } else if (type == LUA_TNUMBER) {
        double number = lua_tonumber(L, index);
        int64_t bits;
        memcpy(&bits, &number, sizeof bits);
        pass_word(pen, FLOAT);
        pass_word(pen, bits);
    } else if (type == LUA_TNIL || type == LUA_TBOOLEAN) {
        pass_word(pen, type == LUA_TNIL ? NIL : lua_toboolean(L, index) << KIND_BITS | BOOLEAN);
    } else if (type == LUA_TTABLE) {
        pass_table(pen, index, depth);
    } else if (type == LUA_TLIGHTUSERDATA) { /* its address might be that of something else */
        pen->mode = GTL_PEN_DIFFERS;
    } else {
        pass_identity(pen, index);
    }
}

void gtl_pen_values(gtl_pen *pen, int first) {
    int top = lua_gettop(pen->L);
    luaL_checkstack(pen->L, 4, NULL);
    for (int index = first; index <= top; index++)
        pass_value(pen, index, 0);
    pass_word(pen, END);
}

/* Each argument's tensor gets a word: where its view stands already, or CHANGED and a new view. */
void gtl_pen_outcome(gtl_pen *pen, int first) {
    const gtl_notes *n = pen->notes;
    luaL_checkstack(pen->L, 4, NULL);
    for (int place = pen->floor; place < n->object_count; place++) {
        gtl_noted_object object = n->objects[place];
        bool same = is_view_at(n, object.at, object.tensor);
        box_of(object.tensor)->place = place; /* a call inside this one may have had it too */
        pass_word(pen, same ? object.at : CHANGED);
        if (!same)
            pass_view(pen, object.tensor);
    }
    gtl_pen_values(pen, first);
}

/* ---- Making values again ---- */

static void push_tensor(gtl_pen *pen) {
    lua_State *L = pen->L;
    int at = pen->at, place = pen->notes->object_count;
    int64_t payload = pen->notes->words[at] >> KIND_BITS;
    gt_dtype type = (gt_dtype)(payload >> TYPE_SHIFT & 0xFF);
    if (!pen->lends) {
        gt_tensor *t = gtl_push_tensor(L, pen->state, type, payload & CUDA);
        read_view(pen, t);
        hold_object(pen, -1, t, at);
        return;
    }
    if (lua_rawgeti(L, pen->anchors, loan_key(place)) == LUA_TNIL) {
        lua_pop(L, 1);
        gtl_push_tensor(L, pen->state, type, payload & CUDA);
        lua_pushvalue(L, -1);
        lua_rawseti(L, pen->anchors, loan_key(place));
    }
    gt_tensor *t = &((gtl_tensor_box *)lua_touserdata(L, -1))->tensor;
    add_object(pen, t, at);
    read_view(pen, t);
}

static void push_sizes(gtl_pen *pen, int count) {
    lua_State *L = pen->L;
    if (lua_rawgeti(L, pen->anchors, sizes_key(pen->at)) == LUA_TNIL) {
        lua_pop(L, 1);
        gtl_push_sizes(L, pen->state, count, pen->notes->words + pen->at);
        lua_pushvalue(L, -1);
        lua_rawseti(L, pen->anchors, sizes_key(pen->at));
    }
    pen->at += count;
}

/* False at the end of a list or a table. */
static bool push_value(gtl_pen *pen) {
    lua_State *L = pen->L;
    const int64_t *words = pen->notes->words;
    int payload = (int)(words[pen->at] >> KIND_BITS);
    double number;
    switch ((kind)(words[pen->at++] & ((1 << KIND_BITS) - 1))) {
    case END:
        return false;
    case NIL:
        lua_pushnil(L);
        break;
    case BOOLEAN:
        lua_pushboolean(L, payload);
        break;
    case INTEGER:
        lua_pushinteger(L, words[pen->at++]);
        break;
    case FLOAT:
        memcpy(&number, &words[pen->at++], sizeof number);
        lua_pushnumber(L, number);
        break;
    case VIEW:
        pen->at--;
        push_tensor(pen);
        break;
    case REPEAT:
        lua_rawgeti(L, pen->anchors, (pen->lends ? loan_key : object_key)(pen->floor + payload));
        break;
    case SIZES:
        push_sizes(pen, payload);
        break;
    case TABLE:
        lua_newtable(L);
        while (push_value(pen)) {
            push_value(pen);
            lua_rawset(L, -3);
        }
        break;
    case IDENTITY:
        lua_rawgetp(L, pen->anchors, (const void *)(intptr_t)words[pen->at++]);
        break;
    }
    return true;
}

int gtl_pen_push_values(gtl_pen *pen) {
    enum { BATCH = 16, FOR_ONE_VALUE = 2 * DEEPEST + 6 };
    for (int count = 0;; count++) {
        if (count % BATCH == 0)
            luaL_checkstack(pen->L, BATCH + FOR_ONE_VALUE, NULL);
        if (!push_value(pen))
            return count;
    }
}

int gtl_pen_push_outcome(gtl_pen *pen) {
    const gtl_notes *n = pen->notes;
    for (int place = pen->floor; place < n->object_count; place++) {
        int at = (int)n->words[pen->at++];
        if (at == CHANGED)
            read_view(pen, n->objects[place].tensor);
        else if (!is_view_at(n, at, n->objects[place].tensor))
            pen->mode = GTL_PEN_DIFFERS;
    }
    return gtl_pen_push_values(pen);
}

/* ---- Ends ---- */

void gtl_pen_lift(gtl_pen *pen) { pen->notes->object_count = pen->floor; }

void gtl_notes_end_call(lua_State *L, gtl_notes *n, int anchors) {
    for (; n->most_objects > 0; n->most_objects--) {
        lua_pushnil(L);
        lua_rawseti(L, anchors, object_key(n->most_objects - 1));
    }
    for (int place = 0; place < n->object_room; place++) {
        lua_rawgeti(L, anchors, loan_key(place));
        gt_tensor *lent = gtl_to_tensor(L, -1);
        if (lent)
            gt_tensor_clear(lent);
        lua_pop(L, 1);
    }
    for (gtl_noted_memory *m = n->memories; m < n->memories + n->memory_count; m++) {
        if (m->kept || !m->storage)
            continue;
        lua_pushnil(L);
        lua_rawsetp(L, anchors, m->storage);
        gt_storage_release(m->storage);
        m->storage = NULL;
    }
    n->next_memory = n->object_count = 0;
}

void gtl_notes_free(gtl_notes *n) {
    for (int i = 0; i < n->memory_count; i++)
        gt_storage_release(n->memories[i].storage);
    free(n->words);
    free(n->memories);
    free(n->objects);
    *n = (gtl_notes){0};
}
