/* Generators, seeds, and the distributions as numbers and as tensors. */
#include "ops/random.h"

#include <string.h>

#include "bind/signature.h"

static const char generator_class[] = "torch.Generator";

gt_generator *gtl_to_generator(lua_State *L, int index) {
    gt_generator *generator = luaL_testudata(L, index, generator_class);
    return generator && lua_rawlen(L, index) == sizeof *generator ? generator : NULL;
}

static uint64_t next_seed(gtl_state *state) {
    return state->repeatable ? gt_generator_word(&state->seeds) : gt_fresh_seed();
}

/* core.repeat_seeds(seed): from now on, every seed that the system would give follows from this. */
static int l_repeat_seeds(lua_State *L) {
    gtl_state *state = gtl_get_state(L);
    /* Not the seed itself, or the new seeds would be the numbers that torch.random gives. */
    gt_generator_seed(&state->seeds, ~(uint64_t)luaL_checkinteger(L, 1));
    state->repeatable = true;
    return 0;
}

/* core.next_seed() -> the next of those seeds, or nil without repeat_seeds */
static int l_next_seed(lua_State *L) {
    gtl_state *state = gtl_get_state(L);
    if (state->repeatable)
        lua_pushinteger(L, (lua_Integer)next_seed(state));
    else
        lua_pushnil(L);
    return 1;
}

static int l_new_generator(lua_State *L) {
    uint64_t seed = next_seed(gtl_get_state(L));
    gt_generator_seed(lua_newuserdatauv(L, sizeof(gt_generator), 0), seed);
    luaL_setmetatable(L, generator_class);
    return 1;
}

/* As with cutorch loaded, seeding the global generator seeds every device too. */
static gt_status seed_with(gtl_call *c, int64_t seed) {
    if (c->generator == &c->ctx->generator)
        gt_seed_all(c->ctx, (uint64_t)seed);
    else
        gt_generator_seed(c->generator, (uint64_t)seed);
    return GT_OK;
}

static gt_status manual_seed(gtl_call *c) { return seed_with(c, c->k[0].whole); }

static gt_status initial_seed(gtl_call *c) {
    return gtl_answer(c, GT_I64, gt_whole((int64_t)c->generator->seed));
}

static gt_status fresh_seed(gtl_call *c) {
    GT_TRY(seed_with(c, (int64_t)next_seed(c->state)));
    return initial_seed(c);
}

static gt_status get_state(gtl_call *c) {
    gt_tensor *out = gtl_push_tensor(c->L, c->state, GT_U8, false);
    c->answers = 1;
    GT_TRY(gt_tensor_resize_on(c->ctx, out, NULL, 1, &(int64_t){sizeof(gt_generator)}, NULL));
    memcpy(out->storage->block->data, c->generator, sizeof(gt_generator));
    return GT_OK;
}

static gt_status set_state(gtl_call *c) {
    const gt_tensor *saved = c->t[0];
    GT_TRY(gt_tensor_check_bounds(c->ctx, c->name, saved));
    if (saved->cuda || saved->type != GT_U8 || gt_tensor_count(saved) != sizeof(gt_generator) ||
        !gt_tensor_is_contiguous(saved))
        return gt_fail(c->ctx, GT_EINVAL,
                       "setRNGState: expected the ByteTensor of %zu elements that getRNGState "
                       "gives, got a %s %s",
                       sizeof(gt_generator), gt_shape_text(saved).text, gt_type_text(saved).text);
    memcpy(c->generator, saved->storage->block->data + saved->offset, sizeof(gt_generator));
    return GT_OK;
}

/* Draws a number, or fills the call's tensor if it has one. */
static gt_status draw_from(gtl_call *c, gt_distribution distribution) {
    if (c->tensor_count)
        return gt_random_fill(c->ctx, c->name, c->generator, c->t[0], distribution, c->k);
    GT_TRY(gt_check_distribution(c->ctx, c->name, distribution, c->k));
    bool whole = distribution == GT_DRAW_INTEGER || distribution == GT_DRAW_BERNOULLI ||
                 distribution == GT_DRAW_GEOMETRIC;
    return gtl_answer(c, whole ? GT_I64 : GT_F64,
                      gt_generator_draw(c->generator, distribution, c->k));
}

static gt_status draw(gtl_call *c) { return draw_from(c, (gt_distribution)c->variant); }

static gt_status draw_sized(gtl_call *c) {
    GT_TRY(gt_check_floating(c->ctx, c->name, c->t[0]));
    GT_TRY(gt_tensor_resize_on(c->ctx, c->t[0], NULL, c->dim, c->size, NULL));
    c->k[1] = gt_whole(1);
    return draw(c);
}

/* The variant is how many bounds were given. With none, the numbers fill what the type holds. */
static gt_status draw_integer(gtl_call *c) {
    static const int64_t full[GT_DTYPE_COUNT] = {
        [GT_U8] = 256,   [GT_I8] = 128,   [GT_I16] = 32768,        [GT_I32] = INT64_C(1) << 31,
        [GT_F16] = 2049, [GT_BF16] = 257, [GT_F32] = (1 << 24) + 1};
    int64_t low = c->variant == 2 ? c->n[0] : c->variant, values;
    if (c->variant == 0) {
        values = c->tensor_count ? full[c->t[0]->type] : 0;
    } else {
        int64_t high = c->n[c->variant - 1];
        if (high < low)
            return gt_fail(c->ctx, GT_EINVAL,
                           "random: the upper bound %" PRId64 " is below the lower bound %" PRId64,
                           high, low);
        values = high - low + 1;
    }
    c->k[0] = gt_whole(low);
    c->k[1] = gt_whole(values);
    return draw_from(c, GT_DRAW_INTEGER);
}

static gt_status randperm(gtl_call *c) {
    return gt_randperm(c->ctx, c->generator, c->t[0], c->n[0]);
}

/* A tensor's draw and a number's. As in Torch7, `x.random(6)` is the latter too. */
#define BOTH(name, parameters, handler, variant)                                                   \
    {name, "W G" parameters, handler, variant}, { name, "G" parameters, handler, variant }

static const gtl_binding bindings[] = {
    {"torch.manualSeed", "G n", manual_seed, 0},
    {"torch.seed", "G", fresh_seed, 0},
    {"torch.initialSeed", "G", initial_seed, 0},
    {"torch.getRNGState", "G", get_state, 0},
    {"torch.setRNGState", "G T", set_state, 0},
    BOTH("uniform", " n=0 n=1", draw, GT_DRAW_UNIFORM),
    BOTH("normal", " n=0 n=1", draw, GT_DRAW_NORMAL),
    BOTH("bernoulli", " n=0.5", draw, GT_DRAW_BERNOULLI),
    BOTH("exponential", " n=1", draw, GT_DRAW_EXPONENTIAL),
    BOTH("cauchy", " n=0 n=1", draw, GT_DRAW_CAUCHY),
    BOTH("geometric", " n", draw, GT_DRAW_GEOMETRIC),
    BOTH("logNormal", " n=1 n=2", draw, GT_DRAW_LOG_NORMAL),
    BOTH("random", "", draw_integer, 0),
    BOTH("random", " i", draw_integer, 1),
    BOTH("random", " i i", draw_integer, 2),
    {"rand", "R G z", draw_sized, GT_DRAW_UNIFORM},
    {"randn", "R G z", draw_sized, GT_DRAW_NORMAL},
    {"randperm", "R G i", randperm, 0},
};

void gtl_open_random(lua_State *L, const gtl_module *module) {
    gtl_register(L, module, bindings, GT_COUNT(bindings));
    gtl_set_functions(
        L, module->core, module->state,
        (luaL_Reg[]){{"repeat_seeds", l_repeat_seeds}, {"next_seed", l_next_seed}, {0}});
    gtl_new_class(L, module, generator_class);
    gtl_set_functions(L, -1, module->state,
                      (luaL_Reg[]){{"new", l_new_generator}, {"__factory", l_new_generator}, {0}});
    lua_setfield(L, LUA_REGISTRYINDEX, generator_class);
}
