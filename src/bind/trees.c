/* core.map_tree and its relatives: the walk over nested tables of tensors that each call of gt.grad
 * makes several times. lua/gt/grad/tree.lua describes them. */
#include <stdlib.h>
#include <string.h>

#include "bind/bind.h"

/* The arguments, which stay at these places on the stack. */
enum { ROOT = 1, TWIN, VISIT, ONLY_TENSORS, LISTS };
enum { DEEPEST = 1000, FEW_ENTRIES = 16 };

/* A tensor or a table in a table. Its key is on the stack at `place`, with the value above it. */
typedef struct {
    int place;
    const char *kind; /* the name of the key's type */
    const char *text; /* of a key that is a string, or NULL */
    double number;    /* of one that is a number, or 0 */
} entry;

typedef struct branch {
    const struct branch *outer;
    const void *table;
    int depth;
} branch;

static int compare_keys(const void *left, const void *right) {
    const entry *a = left, *b = right;
    if (a->kind != b->kind && strcmp(a->kind, b->kind) != 0)
        return strcmp(a->kind, b->kind);
    int order = a->text && b->text ? strcmp(a->text, b->text)
                                   : (a->number > b->number) - (a->number < b->number);
    return order ? order : a->place - b->place;
}

static bool may_enter(lua_State *L, int index, const branch *path) {
    if (!lua_istable(L, index))
        return false;
    for (const void *table = lua_topointer(L, index); path; path = path->outer)
        if (path->table == table)
            return false;
    if (!lua_getmetatable(L, index))
        return true;
    bool is_object = lua_getfield(L, -1, "__typename") != LUA_TNIL;
    lua_pop(L, 2);
    return !is_object && lua_toboolean(L, LISTS);
}

/* Pushes the key and the value of each entry that may hold a tensor, and counts them. */
static int push_entries(lua_State *L, int table) {
    int count = 0;
    for (lua_pushnil(L); lua_next(L, table);) {
        if (!lua_istable(L, -1) && !gtl_to_tensor(L, -1)) {
            lua_pop(L, 1);
            continue;
        }
        luaL_checkstack(L, 8, "a table has too many tensors and tables");
        lua_pushvalue(L, -2);
        count++;
    }
    return count;
}

static entry entry_at(lua_State *L, int place) {
    int type = lua_type(L, place);
    return (entry){place, lua_typename(L, type),
                   type == LUA_TSTRING ? lua_tostring(L, place) : NULL,
                   type == LUA_TNUMBER ? lua_tonumber(L, place) : 0};
}

/* Pushes the entries of a table, and lists them in order: in `few`, or else in a userdata above. */
static const entry *push_sorted(lua_State *L, int table, entry few[FEW_ENTRIES], int *count) {
    int first = lua_gettop(L) + 1;
    *count = push_entries(L, table);
    entry *entries = *count <= FEW_ENTRIES ? few : lua_newuserdatauv(L, *count * sizeof *few, 0);
    bool sorted = true;
    for (int i = 0; i < *count; i++) {
        entries[i] = entry_at(L, first + 2 * i);
        sorted = sorted && (i == 0 || compare_keys(&entries[i - 1], &entries[i]) < 0);
    }
    if (!sorted)
        qsort(entries, (size_t)*count, sizeof *entries, compare_keys);
    return entries;
}

static branch branch_into(lua_State *L, int table, const branch *path) {
    branch here = {path, lua_topointer(L, table), path ? path->depth + 1 : 1};
    if (here.depth > DEEPEST)
        gtl_fail(L, "expected tables that are nested at most %d deep", DEEPEST);
    return here;
}

/* Pushes a table with those entries, and unless only tensors are wanted, with all the others. */
static void push_copy(lua_State *L, int table, const entry *entries, int count) {
    int listed = (int)GT_MIN(lua_rawlen(L, table), (size_t)count);
    lua_createtable(L, listed, count - listed);
    for (lua_pushnil(L); !lua_toboolean(L, ONLY_TENSORS) && lua_next(L, table);) {
        lua_pushvalue(L, -2);
        lua_insert(L, -2);
        lua_rawset(L, -4);
    }
    lua_pop(L, lua_toboolean(L, ONLY_TENSORS));
    for (int i = 0; i < count; i++) {
        lua_pushvalue(L, entries[i].place);
        lua_pushvalue(L, entries[i].place + 1);
        lua_rawset(L, -3);
    }
    if (lua_getmetatable(L, table))
        lua_setmetatable(L, -2);
}

/* Replaces the twin on top of the stack with what the value at `index` becomes. If VISIT is a
 * list, its items from *next on take the tensors' places. */
static void map(lua_State *L, int index, const branch *path, lua_Integer *next) {
    int twin = lua_gettop(L);
    luaL_checkstack(L, 8, "tables are nested too deeply");
    if (next && gtl_to_tensor(L, index)) {
        lua_rawgeti(L, VISIT, (*next)++);
    } else if (gtl_to_tensor(L, index)) {
        lua_pushvalue(L, VISIT);
        lua_pushvalue(L, index);
        lua_pushvalue(L, twin);
        lua_call(L, 2, 1);
    } else if (may_enter(L, index, path)) {
        branch here = branch_into(L, index, path);
        int count;
        entry few[FEW_ENTRIES];
        const entry *entries = push_sorted(L, index, few, &count);
        bool changed = lua_toboolean(L, ONLY_TENSORS);
        for (const entry *e = entries; e < entries + count; e++) {
            if (lua_istable(L, twin)) {
                lua_pushvalue(L, e->place);
                lua_gettable(L, twin);
            } else {
                lua_pushnil(L);
            }
            map(L, e->place + 1, &here, next);
            changed |= !lua_rawequal(L, -1, e->place + 1);
            lua_replace(L, e->place + 1);
        }
        if (changed)
            push_copy(L, index, entries, count);
        else
            lua_pushvalue(L, index);
    } else if (lua_toboolean(L, ONLY_TENSORS)) {
        lua_pushnil(L);
    } else {
        lua_pushvalue(L, index);
    }
    lua_replace(L, twin);
    lua_settop(L, twin);
}

static int l_map_tree(lua_State *L) {
    lua_settop(L, LISTS);
    bool fills = lua_istable(L, VISIT);
    lua_Integer next = fills ? luaL_optinteger(L, TWIN, 1) : 0;
    lua_pushvalue(L, TWIN);
    map(L, ROOT, NULL, fills ? &next : NULL);
    return 1;
}

/* Appends the tensors of the value at `index` to the list at VISIT. */
static void list(lua_State *L, int index, const branch *path, lua_Integer *listed) {
    int top = lua_gettop(L);
    luaL_checkstack(L, 8, "tables are nested too deeply");
    if (gtl_to_tensor(L, index)) {
        lua_pushvalue(L, index);
        lua_rawseti(L, VISIT, ++*listed);
    } else if (may_enter(L, index, path)) {
        branch here = branch_into(L, index, path);
        int count;
        entry few[FEW_ENTRIES];
        const entry *entries = push_sorted(L, index, few, &count);
        for (const entry *e = entries; e < entries + count; e++)
            list(L, e->place + 1, &here, listed);
        lua_settop(L, top);
    }
}

/* core.list_tree(value, lists) */
static int l_list_tree(lua_State *L) {
    lua_Integer listed = 0;
    lua_settop(L, LISTS);
    lua_copy(L, 2, LISTS);
    lua_createtable(L, 8, 0);
    lua_replace(L, VISIT);
    list(L, ROOT, NULL, &listed);
    lua_pushvalue(L, VISIT);
    return 1;
}

/* core.key_precedes(a, b) */
static int l_key_precedes(lua_State *L) {
    lua_settop(L, 2);
    entry a = entry_at(L, 1), b = entry_at(L, 2);
    a.place = b.place;
    lua_pushboolean(L, compare_keys(&a, &b) < 0);
    return 1;
}

void gtl_open_trees(lua_State *L, const gtl_module *module) {
    static const luaL_Reg functions[] = {{"map_tree", l_map_tree},
                                         {"list_tree", l_list_tree},
                                         {"key_precedes", l_key_precedes},
                                         {0}};
    gtl_set_functions(L, module->core, module->state, functions);
}
