/* The functions of luaT.h, on the classes of torch.class. Those about calls are in calls.c. */
#include "th.h"

/* ---- Classes ---- */

static const char *name_of_class(lua_State *L, int index) {
    lua_pushliteral(L, "__typename");
    lua_rawget(L, index < 0 ? index - 1 : index);
    const char *name = lua_tostring(L, -1); /* the class keeps it alive */
    lua_pop(L, 1);
    return name;
}

int luaT_pushmetatable(lua_State *L, const char *name) {
    th_push_torch(L, "getmetatable");
    lua_pushstring(L, name);
    lua_call(L, 1, 1);
    bool known = lua_istable(L, -1);
    lua_pop(L, !known);
    return known;
}

const char *luaT_typenameid(lua_State *L, const char *name) {
    if (!luaT_pushmetatable(L, name))
        return NULL;
    name = name_of_class(L, -1);
    lua_pop(L, 1);
    return name;
}

const char *luaT_checktypename2id(lua_State *L, const char *name) {
    const char *id = luaT_typenameid(L, name);
    if (!id)
        luaL_error(L, "%s is not a known class", name);
    return id;
}

const char *luaT_typename(lua_State *L, int index) {
    if (!lua_getmetatable(L, index))
        return NULL;
    const char *name = name_of_class(L, -1);
    lua_pop(L, 1);
    return name;
}

static void push_function(lua_State *L, lua_CFunction function) {
    if (function)
        luaT_pushcclosure(L, function, 0);
    else
        lua_pushnil(L);
}

const char *luaT_newlocalmetatable(lua_State *L, const char *name, const char *parent,
                                   lua_CFunction constructor, lua_CFunction destructor,
                                   lua_CFunction factory, int home) {
    home = home ? lua_absindex(L, home) : 0;
    th_push_torch(L, "newmetatable");
    lua_pushstring(L, name);
    lua_pushstring(L, parent);
    push_function(L, constructor);
    push_function(L, destructor);
    push_function(L, factory);
    if (home)
        lua_pushvalue(L, home);
    lua_call(L, home ? 6 : 5, 1);
    return name_of_class(L, -1);
}

const char *luaT_newmetatable(lua_State *L, const char *name, const char *parent,
                              lua_CFunction constructor, lua_CFunction destructor,
                              lua_CFunction factory) {
    return luaT_newlocalmetatable(L, name, parent, constructor, destructor, factory, 0);
}

void luaT_setfuncs(lua_State *L, const luaL_Reg *functions, int upvalues) {
    luaL_checkstack(L, upvalues + 1, NULL);
    for (; functions && functions->name; functions++) {
        for (int i = 0; i < upvalues; i++)
            lua_pushvalue(L, -upvalues);
        luaT_pushcclosure(L, functions->func, upvalues);
        lua_setfield(L, -upvalues - 2, functions->name);
    }
    lua_pop(L, upvalues);
}

/* Replaces the table on top by its own field, which is made if need be. */
static void enter_table(lua_State *L, const char *field, size_t length) {
    lua_pushlstring(L, field, length);
    if (lua_rawget(L, -2) != LUA_TTABLE) {
        lua_pop(L, 1);
        lua_newtable(L);
        lua_pushlstring(L, field, length);
        lua_pushvalue(L, -2);
        lua_rawset(L, -4);
    }
    lua_remove(L, -2);
}

void luaT_registeratname(lua_State *L, const luaL_Reg *functions, const char *field) {
    luaL_checktype(L, -1, LUA_TTABLE);
    lua_pushvalue(L, -1);
    enter_table(L, field, strlen(field));
    luaT_setfuncs(L, functions, 0);
    lua_pop(L, 1);
}

/* Pushes package.loaded[name], or else the global of that dotted name, and makes it both. */
static void push_library(lua_State *L, const char *name) {
    lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    if (lua_getfield(L, -1, name) != LUA_TTABLE) {
        lua_pop(L, 1);
        lua_pushglobaltable(L);
        for (const char *part = name; *part; part += *part == '.') {
            size_t length = strcspn(part, ".");
            enter_table(L, part, length);
            part += length;
        }
        lua_pushvalue(L, -1);
        lua_setfield(L, -3, name);
    }
    lua_remove(L, -2);
}

void luaT_openlib(lua_State *L, const char *name, const luaL_Reg *functions, int upvalues) {
    if (name) {
        push_library(L, name);
        lua_insert(L, -upvalues - 1);
    }
    luaT_setfuncs(L, functions, upvalues);
}

/* ---- Objects. One of a module's own class is a userdata that holds its address. ---- */

static th_call *running_call(lua_State *L) {
    if (!th_running || th_running->state != th_state(L))
        luaL_error(L, "a C function that takes tensors must be registered by a file that includes "
                      "luaT.h");
    return th_running;
}

static void *borrow_storage(lua_State *L, int index, int kind) {
    THCState *state = running_call(L)->state;
    th_tensor *holder = th_new(kind); /* which only the loan refers to */
    holder->storage = th_storage_at(L, index, kind);
    th_storage *storage = holder->storage;
    th_lend(holder);
    th_free(holder);
    th_in_lua(state, th_settle_storage, storage);
    return storage;
}

int luaT_isudata(lua_State *L, int index, const char *name) {
    const char *own = lua_type(L, index) == LUA_TUSERDATA ? luaT_typename(L, index) : NULL;
    if (!own || strcmp(own, name) == 0 || gtrun_to_tensor(L, index))
        return own && strcmp(own, name) == 0;
    index = lua_absindex(L, index);
    th_push_torch(L, "isTypeOf");
    lua_pushvalue(L, index);
    lua_pushstring(L, name);
    lua_call(L, 2, 1);
    int derived = lua_toboolean(L, -1);
    lua_pop(L, 1);
    return derived;
}

void *luaT_toudata(lua_State *L, int index, const char *name) {
    if (!luaT_isudata(L, index, name))
        return NULL;
    index = lua_absindex(L, index);
    if (gtrun_to_tensor(L, index)) {
        running_call(L);
        return th_current(th_twin_of(L, index));
    }
    void *object = lua_touserdata(L, index);
    if (lua_rawlen(L, index) == sizeof(void *))
        return *(void **)object;
    if (strcmp(name, "torch.Generator") == 0) {
        th_push_table(L, TH_TWINS);
        lua_pushvalue(L, index);
        lua_rawsetp(L, -2, object);
        lua_pop(L, 1);
        return object;
    }
    int kind = th_kind_named(name, "Storage");
    if (kind < 0)
        luaL_error(L, "gtrun cannot hand a %s to a C module", name);
    return borrow_storage(L, index, kind);
}

void *luaT_checkudata(lua_State *L, int index, const char *name) {
    void *object = luaT_toudata(L, index, name);
    if (!object)
        luaT_typerror(L, index, name);
    return object;
}

/* The module may go on to change the tensor before it returns, so it becomes a loan. */
static void push_tensor(lua_State *L, th_tensor *t) {
    bool running = th_running && th_running->state == th_state(L);
    if (t->state && th_push_twin(L, t)) {
        /* Modules often push an argument without retaining it. */
        if (t->refcount > 1 + t->lent)
            th_free(t);
        return;
    }
    th_push_view(L, t);
    th_pair(L, -1, t);
    th_free(t);
    if (running)
        th_lend(t);
}

void luaT_pushudata(lua_State *L, void *object, const char *name) {
    if (!object) {
        lua_pushnil(L);
    } else if (strncmp(name, "torch.", 6) == 0 && th_kind_named(name, "Tensor") >= 0) {
        push_tensor(L, object);
    } else if (strncmp(name, "torch.", 6) == 0 && th_kind_named(name, "Storage") >= 0) {
        th_push_storage(L, object);
        if (th_running)
            borrow_storage(L, -1, ((th_storage *)object)->kind);
        th_storage_free(object);
    } else {
        *(void **)lua_newuserdatauv(L, sizeof object, 1) = object;
        luaT_pushmetatable(L, luaT_checktypename2id(L, name));
        lua_setmetatable(L, -2);
    }
}

/* ---- Arguments ---- */

static const char *describe(lua_State *L, int index) {
    const char *name = luaT_typename(L, index);
    return name ? name : luaL_typename(L, index);
}

int luaT_typerror(lua_State *L, int index, const char *expected) {
    const char *text = lua_pushfstring(L, "%s expected, got %s", expected, describe(L, index));
    return luaL_argerror(L, index, text);
}

static void check_field(lua_State *L, bool fits, int index, const char *field, const char *what) {
    if (!fits)
        luaL_error(L, "bad argument #%d (field %s: %s expected, got %s)", index, field, what,
                   describe(L, -1));
}

static void push_field(lua_State *L, int index, const char *field, int type) {
    luaL_checkstack(L, 1, NULL);
    int found = lua_getfield(L, index, field);
    bool converts = (type == LUA_TNUMBER && lua_isnumber(L, -1)) ||
                    (type == LUA_TSTRING && lua_isstring(L, -1));
    check_field(L, found == type || converts, index, field, lua_typename(L, type));
}

void *luaT_getfieldcheckudata(lua_State *L, int index, const char *field, const char *name) {
    luaL_checkstack(L, 1, NULL);
    lua_getfield(L, index, field);
    void *object = luaT_toudata(L, -1, name);
    check_field(L, object, index, field, name);
    return object;
}

void *luaT_getfieldchecklightudata(lua_State *L, int index, const char *field) {
    push_field(L, index, field, LUA_TLIGHTUSERDATA);
    return lua_touserdata(L, -1);
}

double luaT_getfieldchecknumber(lua_State *L, int index, const char *field) {
    push_field(L, index, field, LUA_TNUMBER);
    return lua_tonumber(L, -1);
}

int luaT_getfieldcheckint(lua_State *L, int index, const char *field) {
    push_field(L, index, field, LUA_TNUMBER);
    return (int)luaT_tointegerx(L, -1, NULL);
}

const char *luaT_getfieldcheckstring(lua_State *L, int index, const char *field) {
    push_field(L, index, field, LUA_TSTRING);
    return lua_tostring(L, -1);
}

int luaT_getfieldcheckboolean(lua_State *L, int index, const char *field) {
    push_field(L, index, field, LUA_TBOOLEAN);
    return lua_toboolean(L, -1);
}

void luaT_getfieldchecktable(lua_State *L, int index, const char *field) {
    push_field(L, index, field, LUA_TTABLE);
}

int luaT_checkboolean(lua_State *L, int index) {
    if (!lua_isboolean(L, index))
        luaT_typerror(L, index, "boolean");
    return lua_toboolean(L, index);
}

int luaT_optboolean(lua_State *L, int index, int otherwise) {
    return luaL_opt(L, luaT_checkboolean, index, otherwise);
}

lua_Integer luaT_tointegerx(lua_State *L, int index, int *is_number) {
    int fits;
    lua_Integer whole = lua_tointegerx(L, index, &fits);
    if (!fits && lua_isnumber(L, index))
        fits = lua_numbertointeger(trunc(lua_tonumber(L, index)), &whole);
    if (is_number)
        *is_number = fits;
    return whole;
}

lua_Integer luaT_checkinteger(lua_State *L, int index) {
    int fits;
    lua_Integer whole = luaT_tointegerx(L, index, &fits);
    return fits ? whole : luaL_checkinteger(L, index); /* which says what is wrong */
}

void *luaT_realloc(lua_State *L, void *memory, ptrdiff_t bytes) {
    (void)L;
    return THRealloc(memory, bytes);
}

void *luaT_alloc(lua_State *L, ptrdiff_t bytes) { return luaT_realloc(L, NULL, bytes); }
void luaT_free(lua_State *L, void *memory) { luaT_realloc(L, memory, 0); }
