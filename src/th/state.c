/* What the library keeps in a Lua state, the one way into Lua, and errors. */
#include "th.h"

_Static_assert(TH_Long == (int)GT_I64 && TH_Float == (int)GT_F32 && TH_Double == (int)GT_F64 &&
                   TH_MAX_DIMS == (int)GTRUN_MAX_DIMS,
               "THCore.h repeats these, so that modules need no header of gtrun's");

TH_PER_THREAD th_call *th_running;
TH_PER_THREAD lua_State *th_listener;

static const char state_key = 0;

/* The user values of the state's userdata: its th_tables, then these. */
enum { TORCH_VALUE = TH_STORAGES + 2, COROUTINE_VALUE, VALUE_COUNT = COROUTINE_VALUE };

static const char *const type_names[] = {"Byte", "Char",     "Short", "Int",   "Long",
                                         "Half", "BFloat16", "Float", "Double"};

th_name th_class_name(int kind, const char *noun) {
    th_name name;
    snprintf(name.text, sizeof name.text, "torch.%s%s%s", kind >= TH_CUDA ? "Cuda" : "",
             kind == TH_CUDA + TH_Float ? "" : type_names[th_type(kind)], noun);
    return name;
}

int th_kind_named(const char *name, const char *noun) {
    for (int side = 0; side <= TH_CUDA; side += TH_CUDA)
        for (int kind = side; kind <= side + TH_Double; kind++)
            if (strcmp(name, th_class_name(kind, noun).text) == 0)
                return kind;
    return -1;
}

void th_state_release(THCState *state) {
    if (THAtomicDecrementRef(&state->references)) {
        pthread_mutex_destroy(&state->lock);
        free(state);
    }
}

static int close_state(lua_State *L) {
    THCState *state = *(THCState **)lua_touserdata(L, 1);
    if (state) {
        state->L = NULL;
        th_let_go(L, state);
        th_state_release(state);
    }
    return 0;
}

static void add_table(lua_State *L, th_table table, const char *weakness) {
    lua_newtable(L);
    lua_newtable(L);
    lua_pushstring(L, weakness);
    lua_setfield(L, -2, "__mode");
    lua_setmetatable(L, -2);
    lua_setiuservalue(L, -2, (int)table + 1);
}

static THCState *open_state(lua_State *L) {
    gtrun_open(L);
    THCState **box = lua_newuserdatauv(L, sizeof *box, VALUE_COUNT);
    *box = NULL;
    lua_newtable(L);
    lua_pushcfunction(L, close_state);
    lua_setfield(L, -2, "__gc");
    lua_setmetatable(L, -2);
    add_table(L, TH_TWINS, "v");
    add_table(L, TH_HANDLES, "k");
    add_table(L, TH_STORAGES, "");
    lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    lua_getfield(L, -1, "torch");
    lua_setiuservalue(L, -3, TORCH_VALUE);
    lua_pop(L, 1);
    lua_State *coroutine = lua_newthread(L);
    lua_setiuservalue(L, -2, COROUTINE_VALUE);

    THCState *state = *box = calloc(1, sizeof *state);
    if (!state)
        gtrun_error(L, "out of host memory");
    *state = (THCState){.L = coroutine, .references = 1, .turn = 1};
    pthread_mutexattr_t recursive;
    pthread_mutexattr_init(&recursive);
    pthread_mutexattr_settype(&recursive, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(&state->lock, &recursive);
    pthread_mutexattr_destroy(&recursive);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &state_key);
    return state;
}

THCState *th_state(lua_State *L) {
    luaL_checkstack(L, LUA_MINSTACK, NULL); /* a module's own pushes may have used up its share */
    lua_rawgetp(L, LUA_REGISTRYINDEX, &state_key);
    THCState **box = lua_touserdata(L, -1);
    lua_pop(L, 1);
    return box ? *box : open_state(L);
}

static void push_value(lua_State *L, int value) {
    th_state(L);
    lua_rawgetp(L, LUA_REGISTRYINDEX, &state_key);
    lua_getiuservalue(L, -1, value);
    lua_remove(L, -2);
}

void th_push_table(lua_State *L, th_table table) { push_value(L, (int)table + 1); }

void th_push_torch(lua_State *L, const char *field) {
    push_value(L, TORCH_VALUE);
    lua_getfield(L, -1, field);
    lua_remove(L, -2);
}

void th_method(lua_State *L, int index, const char *name, int arguments) {
    index = lua_absindex(L, index);
    lua_getfield(L, index, name);
    lua_pushvalue(L, index);
    lua_rotate(L, -arguments - 2, 2);
    lua_call(L, arguments + 1, 1);
}

typedef struct {
    THCState *state;
    void (*work)(lua_State *L, void *data);
    void *data;
} errand;

static int run_errand(lua_State *L) {
    const errand *e = lua_touserdata(L, 1);
    lua_pop(L, 1);
    th_let_go(L, e->state);
    e->work(L, e->data);
    return 0;
}

void th_in_lua(THCState *state, void (*work)(lua_State *L, void *data), void *data) {
    if (!state || !state->L || state->calls == 0)
        THError("this use of a tensor needs Lua, so it must happen during a call from Lua");
    char problem[1024];
    lua_State *L = state->L, *listener = th_listener;
    pthread_mutex_lock(&state->lock);
    if (state->depth++ == 0)
        th_take_devices(state);
    th_listener = L;
    lua_pushcfunction(L, run_errand);
    lua_pushlightuserdata(L, &(errand){state, work, data});
    bool failed = lua_pcall(L, 1, 0, 0) != LUA_OK;
    if (failed) {
        snprintf(problem, sizeof problem, "%s", lua_isstring(L, -1) ? lua_tostring(L, -1) : "?");
        lua_pop(L, 1);
    }
    th_listener = listener;
    if (--state->depth == 0)
        th_give_devices(state);
    pthread_mutex_unlock(&state->lock);
    if (failed)
        THError("%s", problem);
}

static _Noreturn void raise_text(const char *text) {
    if (th_listener) {
        lua_pushstring(th_listener, text);
        lua_error(th_listener);
    }
    fprintf(stderr, "gtrun: a C module failed outside any call from Lua: %s\n", text);
    exit(EXIT_FAILURE);
}

void THError(const char *format, ...) {
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    raise_text(text);
}

void th_argument_error(int position, const char *format, ...) {
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format ? format : "", arguments);
    va_end(arguments);
    THError("bad argument #%d to '?' (%s)", position, text);
}

void *THRealloc(void *memory, ptrdiff_t bytes) {
    if (bytes == 0) {
        free(memory);
        return NULL;
    }
    void *moved = bytes > 0 ? realloc(memory, (size_t)bytes) : NULL;
    if (!moved)
        THError("cannot allocate %td bytes of host memory", bytes);
    return moved;
}

void *THAlloc(ptrdiff_t bytes) { return THRealloc(NULL, bytes); }
void THFree(void *memory) { free(memory); }
