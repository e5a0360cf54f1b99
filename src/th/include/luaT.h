/* Torch7's bridge between Lua and C, with the names of Lua 5.1 that its packages use. See
 * docs/rocks.md.
 *
 * A C function borrows its tensors until it returns, so gtrun must see it return. To that end this
 * header replaces the calls that hand a C function to Lua, and those with which C calls Lua. */
#ifndef LUAT_UTILS_INC
#define LUAT_UTILS_INC

#include <stddef.h>

#ifdef __cplusplus
#define LUA_EXTERNC extern "C"
extern "C" {
#else
#define LUA_EXTERNC extern
#endif

#include <lauxlib.h>
#include <lua.h>

#if LUA_VERSION_NUM != 504
#error "gtrun runs Lua 5.4, and these are another Lua's headers; see `gtrun env`"
#endif

#define DLL_EXPORT __attribute__((visibility("default")))
#define DLL_IMPORT
#define LUAT_API LUA_EXTERNC

/* ---- Classes ---- */

/* These push a class, and return its name. `home` is where its constructor goes: a stack index, or
 * 0 for the package that the name starts with. */
const char *luaT_newlocalmetatable(lua_State *L, const char *name, const char *parent,
                                   lua_CFunction constructor, lua_CFunction destructor,
                                   lua_CFunction factory, int home);
const char *luaT_newmetatable(lua_State *L, const char *name, const char *parent,
                              lua_CFunction constructor, lua_CFunction destructor,
                              lua_CFunction factory);

int luaT_pushmetatable(lua_State *L, const char *name);      /* 0, and no push, if it is unknown */
const char *luaT_typenameid(lua_State *L, const char *name); /* NULL likewise */
const char *luaT_checktypename2id(lua_State *L, const char *name); /* raises instead */
const char *luaT_typename(lua_State *L, int index);
#define luaT_id luaT_typename
#define luaT_typename2id luaT_typenameid
#define luaT_pushmetaclass luaT_pushmetatable

/* These add functions to the table on top of the stack, or to a table in one of its fields. */
void luaT_setfuncs(lua_State *L, const luaL_Reg *functions, int upvalues);
void luaT_registeratname(lua_State *L, const luaL_Reg *functions, const char *field);

/* ---- Objects ---- */

/* Gives Lua the caller's reference to the object. */
void luaT_pushudata(lua_State *L, void *object, const char *name);
void *luaT_toudata(lua_State *L, int index, const char *name);
void *luaT_checkudata(lua_State *L, int index, const char *name);
int luaT_isudata(lua_State *L, int index, const char *name);

/* ---- Arguments. The getfield functions leave the field on the stack. ---- */

void *luaT_getfieldcheckudata(lua_State *L, int index, const char *field, const char *name);
void *luaT_getfieldchecklightudata(lua_State *L, int index, const char *field);
double luaT_getfieldchecknumber(lua_State *L, int index, const char *field);
int luaT_getfieldcheckint(lua_State *L, int index, const char *field);
const char *luaT_getfieldcheckstring(lua_State *L, int index, const char *field);
int luaT_getfieldcheckboolean(lua_State *L, int index, const char *field);
void luaT_getfieldchecktable(lua_State *L, int index, const char *field);

int luaT_typerror(lua_State *L, int index, const char *expected);
int luaT_checkboolean(lua_State *L, int index);
int luaT_optboolean(lua_State *L, int index, int otherwise);

/* These cut off a fraction, as Lua 5.1 did. */
lua_Integer luaT_tointegerx(lua_State *L, int index, int *is_number);
lua_Integer luaT_checkinteger(lua_State *L, int index);
#define luaT_checklong(L, index) ((long)luaT_checkinteger(L, index))
#define luaT_tolong(L, index) ((long)luaT_tointegerx(L, index, NULL))
#define luaT_pushlong lua_pushinteger
#define luaT_pushinteger lua_pushinteger

void *luaT_alloc(lua_State *L, ptrdiff_t bytes);
void *luaT_realloc(lua_State *L, void *memory, ptrdiff_t bytes);
void luaT_free(lua_State *L, void *memory);

/* ---- In place of Lua's own ---- */

void luaT_pushcclosure(lua_State *L, lua_CFunction function, int upvalues);
void luaT_call(lua_State *L, int arguments, int results);
int luaT_pcall(lua_State *L, int arguments, int results, int handler);
void luaT_openlib(lua_State *L, const char *name, const luaL_Reg *functions, int upvalues);

#ifdef __cplusplus
}
#endif

#ifndef LUAT_LIBRARY
#undef lua_call
#undef lua_pcall
#define lua_call luaT_call
#define lua_pcall luaT_pcall
#define lua_pushcclosure luaT_pushcclosure
#define luaL_setfuncs luaT_setfuncs
#define lua_tointegerx luaT_tointegerx
#define luaL_checkinteger luaT_checkinteger
#define luaL_optinteger(L, n, otherwise) luaL_opt(L, luaT_checkinteger, n, otherwise)

/* Lua 5.1's names. Packages that were made ready for 5.3 may have defined some. */
#define luaL_reg luaL_Reg
#define luaL_openlib luaT_openlib
#define luaL_typerror luaT_typerror
#ifndef luaL_register
#define luaL_register(L, name, functions) luaT_openlib(L, name, functions, 0)
#endif
#ifndef luaL_checkint
#define luaL_checkint(L, n) ((int)luaL_checkinteger(L, n))
#define luaL_optint(L, n, otherwise) ((int)luaL_optinteger(L, n, otherwise))
#define luaL_checklong(L, n) ((long)luaL_checkinteger(L, n))
#define luaL_optlong(L, n, otherwise) ((long)luaL_optinteger(L, n, otherwise))
#endif
#ifndef lua_objlen
#define lua_objlen(L, index) lua_rawlen(L, index)
#endif
#ifndef lua_strlen
#define lua_strlen(L, index) lua_rawlen(L, index)
#endif
#ifndef lua_equal
#define lua_equal(L, a, b) lua_compare(L, a, b, LUA_OPEQ)
#endif
#define luaL_getn(L, index) ((int)lua_rawlen(L, index))
#endif

#endif
