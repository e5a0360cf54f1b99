/* Tensors over a host's memory. */
#include "check.h"

static void sharing(void) {
    lua_State *L = open_gtrun();
    int released = 0;
    float numbers[2][3] = {{1, 2, 3}, {4, 5, 6}};
    SUCCEEDS(gtrun_wrap(L, &(gtrun_buffer){numbers, GT_F32, 0, 2, (int64_t[]){3, 2},
                                           (int64_t[]){1, 3}, count_release, &released}));
    lua_setglobal(L, "x");
    numbers[0][2] = 30;
    RUN("assert(torch.type(x) == 'torch.FloatTensor' and x[3][1] == 30); row = x[2]:mul(10)");
    CHECK(numbers[0][1] == 20 && numbers[1][1] == 50);
    FAILS(luaL_dostring(L, "x:resize(7)"), "borrowed memory cannot be resized");

    int16_t read[6];
    RUN("return x, x:cuda():add(1), torch.Tensor()");
    SUCCEEDS(gtrun_read(L, 1, GT_I16, read, 6));
    CHECK(memcmp(read, (int16_t[]){1, 4, 20, 50, 30, 6}, sizeof read) == 0);
    SUCCEEDS(gtrun_read(L, 2, GT_I16, read, 6));
    CHECK(memcmp(read, (int16_t[]){2, 5, 21, 51, 31, 7}, sizeof read) == 0);
    SUCCEEDS(gtrun_read(L, 3, GT_I16, NULL, 0));
    FAILS(gtrun_read(L, 1, GT_I16, read, 5), "expected a tensor of 5 elements, got the size 3x2");
    FAILS(gtrun_read(L, 1, GT_I16, NULL, 6), "got NULL");
    FAILS(gtrun_read(L, 9, GT_I16, read, 6), "expected a tensor at that index, got nil");
    lua_settop(L, 0);

    RUN("x = nil; collectgarbage()");
    CHECK(released == 0);
    RUN("row = nil; collectgarbage()");
    CHECK(released == 1);
    lua_close(L);
}

static void overlapping(void) {
    lua_State *L = open_gtrun();
    double numbers[2001];
    for (int i = 0; i <= 2000; i++)
        numbers[i] = i;
    SUCCEEDS(gtrun_wrap(L, &(gtrun_buffer){numbers + 1, GT_F64, 0, 1, (int64_t[]){2000}}));
    SUCCEEDS(gtrun_wrap(L, &(gtrun_buffer){numbers, GT_F64, 0, 1, (int64_t[]){2000}}));
    SUCCEEDS(gtrun_call(L, 1, "add", 1, 0));
    for (int i = 1; i <= 2000; i++)
        CHECK(numbers[i] == 2 * i - 1);
    lua_close(L);
}

/* One state's tensor stands for the host's device memory in another. */
static void device(void) {
    lua_State *owner = open_gtrun(), *L = owner;
    RUN("x = torch.range(1, 8):cuda(); return x");
    float *memory = gtrun_keep_data(L, gtrun_to_tensor(L, -1));

    L = open_gtrun();
    int64_t size[] = {1, 2, 2, 2};
    SUCCEEDS(gtrun_wrap(L, &(gtrun_buffer){memory, GT_F32, 1, 4, size}));
    lua_setglobal(L, "x");
    RUN("require 'nn'; local conv = nn.SpatialConvolution(2, 2, 1, 1):noBias():cuda()\n"
        "conv.weight:copy(torch.Tensor{0, 1, 10, 0}); x:copy(conv:forward(x))");
    SUCCEEDS(gtrun_wait(L));
    float local[8];
    if (on_gpu)
        FAILS(gtrun_wrap(L, &(gtrun_buffer){local, GT_F32, 1, 4, size}), "not memory of device 1");
    lua_close(L);

    L = owner;
    RUN("assert(table.concat(x:long():totable(), ' ') == '5 6 7 8 10 20 30 40')");
    lua_close(L);
}

static void unwrapping(void) {
    lua_State *L = open_gtrun();
    int released = 0;
    RUN("require 'nn'; model = nn.View(4):float(); return model");
    for (int turn = 1; turn <= 2; turn++) {
        float *frame = calloc(4, sizeof *frame);
        SUCCEEDS(gtrun_wrap(
            L, &(gtrun_buffer){frame, GT_F32, 0, 2, (int64_t[]){2, 2}, NULL, free, frame}));
        lua_pushvalue(L, 2);
        SUCCEEDS(gtrun_call(L, 1, "forward", 1, 0));
        RUN("assert(model.output:sum() == 0); window = torch.FloatStorage(model.output:storage())");
        FAILS(gtrun_unwrap(L, 2), "still in use");
        RUN("window = nil");
        SUCCEEDS(gtrun_unwrap(L, 2));
        FAILS(luaL_dostring(L, "return model.output:sum()"), "past the end of its storage");
        FAILS(luaL_dostring(L, "model.output[1] = 1"), "past the end of its storage");
        FAILS(gtrun_unwrap(L, 2), "does not lie over wrapped memory");
        lua_pop(L, 1);
    }
    SUCCEEDS(gtrun_wrap(L, &(gtrun_buffer){&released, GT_I32, 0, 1, (int64_t[]){1}, NULL,
                                           count_release, &released}));
    SUCCEEDS(gtrun_unwrap(L, -1));
    CHECK(released == 1);
    RUN("return torch.ones(2)");
    FAILS(gtrun_unwrap(L, -1), "does not lie over wrapped memory");
    lua_close(L);
    CHECK(released == 1);
}

/* Lua sees only small objects here, so it is the buffers' sizes that must drive its collector. */
static void pacing(void) {
    static char frame[16 << 20];
    lua_State *L = open_gtrun();
    int released = 0;
    for (int made = 1; made <= 50; made++) {
        SUCCEEDS(gtrun_wrap(L, &(gtrun_buffer){frame, GT_U8, 0, 1, (int64_t[]){sizeof frame}, NULL,
                                               count_release, &released}));
        lua_pop(L, 1);
        CHECK(made - released <= 5);
    }
    lua_close(L);
}

static void refusals(void) {
    lua_State *L = open_gtrun();
    int released = 0;
    float numbers[4];
    const int64_t two[] = {2, 2};
    const struct {
        gtrun_buffer buffer;
        const char *message;
    } cases[] = {
        {{NULL, GT_F32, 0, 2, two}, "expected the address of the elements, got NULL"},
        {{(char *)numbers + 1, GT_F32, 0, 1, two}, "must be aligned to 4"},
        {{numbers, (gt_dtype)99, 0, 2, two}, "99 is not a gt_dtype"},
        {{numbers, GT_F32, 70, 2, two}, "there is no device 70"},
        {{numbers, GT_F32, -1, 2, two}, "there is no device -1"},
        {{numbers, GT_F32, 0, 0, two}, "expected 1 to 12 dimensions, got 0"},
        {{numbers, GT_F32, 0, 13, two}, "expected 1 to 12 dimensions, got 13"},
        {{numbers, GT_F32, 0, 2, NULL}, "expected sizes, got NULL"},
        {{numbers, GT_F32, 0, 2, (int64_t[]){2, -2}}, "sizes must not be negative"},
        {{numbers, GT_F32, 0, 2, (int64_t[]){INT64_MAX, 4}}, "too large to address"},
        {{numbers, GT_F32, 0, 2, two, (int64_t[]){2, -1}}, "strides must not be negative"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        gtrun_buffer buffer = cases[i].buffer;
        buffer.release = count_release;
        buffer.owner = &released;
        FAILS(gtrun_wrap(L, &buffer), cases[i].message);
    }
    FAILS(gtrun_wrap(L, NULL), "got NULL");
    FAILS(gtrun_wrap_version(L, &cases[0].buffer, 1000), "built for version 1000");
    FAILS(gtrun_attach_version(L, 1 << 20, 1000), "built for version 1000");
    CHECK(lua_gettop(L) == 0);
    SUCCEEDS(gtrun_wrap(
        L, &(gtrun_buffer){NULL, GT_F32, 0, 2, (int64_t[]){3, 0}, NULL, count_release, &released}));
    CHECK(gtrun_count(gtrun_to_tensor(L, 1)) == 0);
    lua_close(L);
    CHECK(released == 1);
}

int main(int argc, char **argv) {
    return run_case(argc, argv,
                    (host_case[]){{"sharing", sharing},
                                  {"overlapping", overlapping},
                                  {"device", device},
                                  {"unwrapping", unwrapping},
                                  {"pacing", pacing},
                                  {"refusals", refusals},
                                  {0}});
}
