/* core.nn: the ops behind the recurrent layers. */
#include "ops/rnn.h"
#include "bind/signature.h"

/* Cell, inputs, units, layers, directions, steps, batch, batch first, dropout, batch sizes. */
#define NET "i i i i i i i b n t?"

enum { STEPS = 5, BATCH_SIZES = 8 };

/* The array is a userdata that stays on the stack. */
static const int64_t *batch_sizes(const gtl_call *c) {
    lua_State *L = c->L;
    int table = (int)c->n[BATCH_SIZES];
    if (!table)
        return NULL;
    int64_t count = (int64_t)lua_rawlen(L, table);
    if (count != c->n[STEPS])
        gtl_fail(L, "%s: expected %" PRId64 " batch sizes, got %" PRId64, c->name, c->n[STEPS],
                 count);
    int64_t *sizes = lua_newuserdatauv(L, (size_t)count * sizeof *sizes, 0);
    for (int64_t t = 0; t < count; t++) {
        gt_scalar size;
        lua_rawgeti(L, table, t + 1);
        if (!gtl_to_scalar(L, -1, &size))
            gtl_fail(L, "%s: expected numbers as batch sizes, got %s", c->name,
                     gtl_describe(L, -1).text);
        sizes[t] = size.whole;
        lua_pop(L, 1);
    }
    return sizes;
}

static gt_rnn net_of(const gtl_call *c, gt_tensor *reserve, gt_tensor *kept, gt_tensor *gradients) {
    const int64_t *n = c->n;
    return (gt_rnn){.cell = (gt_cell)n[0],
                    .inputs = n[1],
                    .units = n[2],
                    .layers = n[3],
                    .directions = n[4],
                    .steps = n[STEPS],
                    .batch = n[6],
                    .batch_first = n[7],
                    .batch_sizes = batch_sizes(c),
                    .dropout = c->k[0].value,
                    .reserve = reserve,
                    .kept = kept,
                    .gradients = gradients};
}

/* y, last h, last c, reserve, kept, x, weight, first h?, first c? */
static gt_status forward(gtl_call *c) {
    gt_rnn net = net_of(c, c->t[3], c->t[4], NULL);
    gt_rnn_states states = {c->t[7], c->t[8], c->t[1], c->t[2]};
    return gt_rnn_forward(c->ctx, &net, c->t[0], c->t[5], c->t[6], &states);
}

/* dx?, first dh, first dc, gradients, reserve, kept, dy, weight, last dh?, last dc? */
static gt_status grad_input(gtl_call *c) {
    gt_rnn net = net_of(c, c->t[4], c->t[5], c->t[3]);
    gt_rnn_states states = {c->t[8], c->t[9], c->t[1], c->t[2]};
    return gt_rnn_grad_input(c->ctx, &net, c->t[0], c->t[6], c->t[7], &states);
}

/* dweight, gradients, reserve, x, scale */
static gt_status grad_weight(gtl_call *c) {
    gt_rnn net = net_of(c, c->t[2], NULL, c->t[1]);
    net.dropout = c->k[1].value;
    return gt_rnn_grad_weight(c->ctx, &net, c->t[0], c->t[3], c->k[0]);
}

static const gtl_binding bindings[] = {
    {"nn.rnn", "W W W W W T T T? T? " NET, forward, 0},
    {"nn.rnn_grad_input", "W? W W W T T T T T? T? " NET, grad_input, 0},
    {"nn.rnn_grad_weight", "W T T T n " NET, grad_weight, 0},
};

void gtl_open_rnn(lua_State *L, const gtl_module *module) {
    gtl_register(L, module, bindings, GT_COUNT(bindings));
}
