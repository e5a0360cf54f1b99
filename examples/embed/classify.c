/* A program that embeds gtrun. It draws shapes into a buffer of its own, and a saved model, which
 * reads that buffer in place, names them.
 *
 *   gtrun train.lua shapes.t7
 *   cc classify.c -o classify $(pkg-config --cflags --libs gtrun-host)
 *   ./classify shapes.t7 [--gpu]
 */
#include <gtrun/embed.h>
#include <lauxlib.h>
#include <lualib.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SIDE = 16, RADIUS = 4 };
enum { DISC, FRAME, PLUS, CROSS, SHAPES };
enum { MODEL = 1, INPUT }; /* places on Lua's stack */

static const char *const names[SHAPES] = {"disc", "frame", "plus", "cross"};
static float pixels[SIDE][SIDE];

static void draw(int shape) {
    for (int row = 0; row < SIDE; row++) {
        for (int column = 0; column < SIDE; column++) {
            int x = abs(column - SIDE / 2), y = abs(row - SIDE / 2), far = x > y ? x : y;
            bool covered[SHAPES] = {[DISC] = x * x + y * y <= RADIUS * RADIUS,
                                    [FRAME] = far == RADIUS,
                                    [PLUS] = x * y == 0,
                                    [CROSS] = x == y};
            pixels[row][column] = far <= RADIUS && covered[shape] ? 1.0F : 0.1F;
        }
    }
}

/* These return false with a message on top of the stack. */

static bool prepare(lua_State *L, const char *file, bool gpu) {
    gtrun_buffer input = {
        .data = pixels, .type = GT_F32, .dim = 4, .size = (int64_t[]){1, 1, SIDE, SIDE}};
    return gtrun_attach(L, 0) == LUA_OK && gtrun_load(L, file) == LUA_OK &&
           gtrun_call(L, MODEL, gpu ? "cuda" : "float", 0, 0) == LUA_OK &&
           gtrun_call(L, MODEL, "evaluate", 0, 0) == LUA_OK && gtrun_wrap(L, &input) == LUA_OK;
}

static bool predict(lua_State *L, bool gpu, float probabilities[SHAPES]) {
    /* input:float() is the buffer itself, and input:cuda() a copy on the GPU. */
    if (gtrun_call(L, INPUT, gpu ? "cuda" : "float", 0, 1) != LUA_OK ||
        gtrun_call(L, MODEL, "forward", 1, 1) != LUA_OK ||
        gtrun_read(L, -1, GT_F32, probabilities, SHAPES) != LUA_OK)
        return false;
    lua_pop(L, 1);
    return true;
}

static bool classify_shapes(lua_State *L, bool gpu) {
    for (int shape = 0; shape < SHAPES; shape++) {
        float probabilities[SHAPES];
        draw(shape);
        if (!predict(L, gpu, probabilities))
            return false;
        int best = 0;
        for (int i = 1; i < SHAPES; i++)
            best = probabilities[i] > probabilities[best] ? i : best;
        printf("drew a %s, saw a %s (%.1f%%)\n", names[shape], names[best],
               100 * probabilities[best]);
    }
    return true;
}

int main(int argc, char **argv) {
    bool gpu = argc == 3 && strcmp(argv[2], "--gpu") == 0;
    if (argc != 2 + gpu) {
        fputs("usage: classify MODEL.t7 [--gpu]\n", stderr);
        return 2;
    }
    lua_State *L = luaL_newstate();
    if (!L)
        return EXIT_FAILURE;
    luaL_openlibs(L);
    bool done = prepare(L, argv[1], gpu) && classify_shapes(L, gpu);
    if (!done)
        fprintf(stderr, "classify: %s\n", lua_tostring(L, -1));
    lua_close(L);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}
