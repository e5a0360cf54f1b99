/* gtrun.native.http: a GET request whose body Lua pulls a piece at a time. libcurl's callbacks only
 * fill buffers, so no Lua error can jump over its frames, and Ctrl-C is seen between pieces. */
#include <curl/curl.h>
#include <lauxlib.h>
#include <lua.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "gtrun/gtrun.h"

#define TRANSFER "gt.http.Transfer"

enum { WAIT_MILLISECONDS = 100, MOST_REDIRECTS = 10 };

typedef struct {
    char *bytes;
    size_t length, capacity;
} buffer;

typedef struct {
    CURLM *multi;
    CURL *easy;
    struct curl_slist *request;
    buffer headers, body;
    bool done;
    CURLcode result;
    char message[CURL_ERROR_SIZE];
} transfer;

static size_t append(char *bytes, size_t size, size_t count, void *destination) {
    buffer *b = destination;
    size_t length = size * count;
    if (length == 0)
        return 0;
    if (b->length + length > b->capacity) {
        size_t capacity = 2 * (b->length + length);
        char *larger = realloc(b->bytes, capacity);
        if (!larger)
            return 0;
        b->bytes = larger;
        b->capacity = capacity;
    }
    memcpy(b->bytes + b->length, bytes, length);
    b->length += length;
    return length;
}

static int l_close(lua_State *L) {
    transfer *t = luaL_checkudata(L, 1, TRANSFER);
    if (t->multi && t->easy)
        curl_multi_remove_handle(t->multi, t->easy);
    curl_easy_cleanup(t->easy);
    if (t->multi)
        curl_multi_cleanup(t->multi);
    curl_slist_free_all(t->request);
    free(t->headers.bytes);
    free(t->body.bytes);
    *t = (transfer){0};
    return 0;
}

static transfer *check_open(lua_State *L) {
    transfer *t = luaL_checkudata(L, 1, TRANSFER);
    luaL_argcheck(L, t->easy, 1, "the transfer is closed");
    return t;
}

static void restrict_to_http(CURL *easy) {
#if LIBCURL_VERSION_NUM >= 0x075500
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
#else
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS, (long)(CURLPROTO_HTTP | CURLPROTO_HTTPS));
#endif
}

/* get(url, headerLines, patience [, certificateFile]) -> transfer. It fails once nothing has come
 * for `patience` seconds. libcurl keeps an Authorization line from the other hosts of a redirect.
 */
static int l_get(lua_State *L) {
    const char *url = luaL_checkstring(L, 1), *certificates = luaL_optstring(L, 4, NULL);
    luaL_checktype(L, 2, LUA_TTABLE);
    long patience = (long)luaL_checkinteger(L, 3);
    transfer *t = lua_newuserdatauv(L, sizeof *t, 0);
    *t = (transfer){0};
    luaL_setmetatable(L, TRANSFER);
    t->easy = curl_easy_init();
    t->multi = curl_multi_init();
    if (!t->easy || !t->multi)
        return luaL_error(L, "libcurl could not start");
    for (lua_Integer i = 1; lua_geti(L, 2, i) == LUA_TSTRING; i++) {
        struct curl_slist *longer = curl_slist_append(t->request, lua_tostring(L, -1));
        if (!longer)
            return luaL_error(L, "not enough memory");
        t->request = longer;
        lua_pop(L, 1);
    }
    lua_pop(L, 1);
    restrict_to_http(t->easy);
    curl_easy_setopt(t->easy, CURLOPT_URL, url);
    curl_easy_setopt(t->easy, CURLOPT_HTTPHEADER, t->request);
    curl_easy_setopt(t->easy, CURLOPT_USERAGENT, "gtrun/" GTRUN_VERSION);
    curl_easy_setopt(t->easy, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(t->easy, CURLOPT_MAXREDIRS, (long)MOST_REDIRECTS);
    curl_easy_setopt(t->easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(t->easy, CURLOPT_CONNECTTIMEOUT, patience);
    curl_easy_setopt(t->easy, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(t->easy, CURLOPT_LOW_SPEED_TIME, patience);
    curl_easy_setopt(t->easy, CURLOPT_BUFFERSIZE, 512L << 10);
    curl_easy_setopt(t->easy, CURLOPT_ERRORBUFFER, t->message);
    curl_easy_setopt(t->easy, CURLOPT_HEADERFUNCTION, append);
    curl_easy_setopt(t->easy, CURLOPT_HEADERDATA, &t->headers);
    curl_easy_setopt(t->easy, CURLOPT_WRITEFUNCTION, append);
    curl_easy_setopt(t->easy, CURLOPT_WRITEDATA, &t->body);
    if (certificates)
        curl_easy_setopt(t->easy, CURLOPT_CAINFO, certificates);
    CURLMcode code = curl_multi_add_handle(t->multi, t->easy);
    return code == CURLM_OK ? 1 : luaL_error(L, "libcurl: %s", curl_multi_strerror(code));
}

static CURLMcode advance(transfer *t) {
    int running, queued;
    CURLMcode code = curl_multi_perform(t->multi, &running);
    CURLMsg *news = code == CURLM_OK ? curl_multi_info_read(t->multi, &queued) : NULL;
    if (news && news->msg == CURLMSG_DONE) {
        t->done = true;
        t->result = news->data.result;
    }
    if (code == CURLM_OK && !t->done && t->body.length == 0)
        code = curl_multi_poll(t->multi, NULL, 0, WAIT_MILLISECONDS, NULL);
    return code;
}

/* transfer:read() -> what has come of the body, which may be "" after a short wait; nil at its end;
 * nil and a message if the transfer failed. */
static int l_read(lua_State *L) {
    transfer *t = check_open(L);
    CURLMcode code = t->done ? CURLM_OK : advance(t);
    if (code != CURLM_OK)
        return luaL_error(L, "libcurl: %s", curl_multi_strerror(code));
    if (t->body.length > 0 || !t->done) {
        lua_pushlstring(L, t->body.bytes, t->body.length);
        t->body.length = 0;
        return 1;
    }
    lua_pushnil(L);
    if (t->result == CURLE_OK)
        return 1;
    lua_pushstring(L, t->message[0] ? t->message : curl_easy_strerror(t->result));
    return 2;
}

/* transfer:response() -> the status (0 before one has come), the body's length (nil if unknown),
 * and the header lines of all responses so far, redirects included. */
static int l_response(lua_State *L) {
    transfer *t = check_open(L);
    long status = 0;
    curl_off_t length = -1;
    curl_easy_getinfo(t->easy, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(t->easy, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
    lua_pushinteger(L, status);
    if (length >= 0)
        lua_pushinteger(L, length);
    else
        lua_pushnil(L);
    lua_pushlstring(L, t->headers.bytes, t->headers.length);
    return 3;
}

int luaopen_gtrun_native_http(lua_State *L) {
    static const luaL_Reg methods[] = {{"read", l_read},   {"response", l_response},
                                       {"close", l_close}, {"__close", l_close},
                                       {"__gc", l_close},  {0}};
    luaL_newmetatable(L, TRANSFER);
    luaL_setfuncs(L, methods, 0);
    lua_pushvalue(L, -1);
    lua_setfield(L, -2, "__index");
    lua_newtable(L);
    lua_pushcfunction(L, l_get);
    lua_setfield(L, -2, "get");
    return 1;
}
