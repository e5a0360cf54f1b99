/* Line editing for the prompt. GNU readline is opened at run time, so gtrun starts without it. */
#include "cli/readline.h"

#include <dlfcn.h>
#include <lauxlib.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

typedef char *completion_generator(const char *word, int index);

/* Readline is one per process and its callback takes no context, so this is too. */
static struct {
    char *(*read)(const char *prompt);
    void (*add_history)(const char *line);
    int *append_character;
    lua_State *reader; /* the state that is inside l_read */
    char *line;        /* kept until the next read, since pushing it may raise */
} editor;

/* The stack of l_read. */
enum { PROMPT = 1, COMPLETE, WORD_LIST };

/* Runs protected: (complete, word as light userdata) -> list. */
static int list_completions(lua_State *L) {
    lua_pushvalue(L, 1);
    lua_pushstring(L, lua_touserdata(L, 2));
    lua_call(L, 1, 1);
    return 1;
}

/* Gives readline the index-th completion, which it frees. No Lua error may cross readline. */
static char *next_completion(const char *word, int index) {
    lua_State *L = editor.reader;
    if (index == 0) {
        *editor.append_character = '\0';
        lua_settop(L, COMPLETE);
        lua_pushcfunction(L, list_completions);
        lua_pushvalue(L, COMPLETE);
        lua_pushlightuserdata(L, (void *)word);
        lua_pcall(L, 2, 1, 0); /* a failure leaves a message, which completes nothing */
    }
    if (!lua_istable(L, WORD_LIST))
        return NULL;
    bool found = lua_rawgeti(L, WORD_LIST, index + 1) == LUA_TSTRING;
    char *completion = found ? strdup(lua_tostring(L, -1)) : NULL;
    lua_pop(L, 1);
    return completion;
}

/* read(prompt, complete) -> line, or nil at the end of input */
static int l_read(lua_State *L) {
    const char *prompt = luaL_checkstring(L, PROMPT);
    luaL_checktype(L, COMPLETE, LUA_TFUNCTION);
    free(editor.line);
    editor.reader = L;
    editor.line = editor.read(prompt);
    lua_pushstring(L, editor.line);
    return 1;
}

/* remember(line) */
static int l_remember(lua_State *L) {
    editor.add_history(luaL_checkstring(L, 1));
    return 0;
}

static bool open_editor(void) {
    static const char *const names[] = {"libreadline.so.8", "libreadline.so.7", "libreadline.so"};
    void *library = NULL;
    for (size_t i = 0; i < sizeof names / sizeof *names && !library; i++)
        library = dlopen(names[i], RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return false;
    /* POSIX's way to store an object pointer in a function pointer. */
    *(void **)&editor.read = dlsym(library, "readline");
    *(void **)&editor.add_history = dlsym(library, "add_history");
    editor.append_character = dlsym(library, "rl_completion_append_character");
    completion_generator **generator = dlsym(library, "rl_completion_entry_function");
    const char **breaks = dlsym(library, "rl_completer_word_break_characters");
    if (!(editor.read && editor.add_history && editor.append_character && generator && breaks)) {
        dlclose(library);
        return false;
    }
    *generator = next_completion;
    *breaks = " \t\n\"'+-*/%^#&~|<>=(){}[];,"; /* not '.' or ':', which join a word */
    return true;
}

void gt_push_readline(lua_State *L) {
    static const luaL_Reg functions[] = {{"read", l_read}, {"remember", l_remember}, {NULL, NULL}};
    if (open_editor())
        luaL_newlib(L, functions);
    else
        lua_pushnil(L);
}
