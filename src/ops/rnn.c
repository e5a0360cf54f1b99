/* Stacks of recurrent layers. All that does not depend on the previous step is a matrix product
 * over the whole sequence. Layers and directions share no buffer, so a graph may overlap them. */
#include "ops/rnn.h"

#include "ops/blas.h"
#include "ops/norm.h"
#include "ops/pointwise.h"
#include "ops/random.h"
#include "ops/recurrence.h"

static const char name[] = "rnn";

/* ---- Where things lie ---- */

enum { RESERVE, KEPT, GRADIENTS, ARENAS };
enum { BUFFER_ALIGNMENT = 64 }; /* elements: at least the 128 bytes that cuBLASLt likes */

typedef struct {
    const gt_rnn *net;
    int64_t rows;  /* of a sequence: one for each step and sample */
    int64_t width; /* of the gates */
    int64_t per_layer[ARENAS], total[ARENAS];
} layout;

typedef struct {
    gt_recurrence_buffers direction[2];
    gt_tensor y, mask, dy; /* between this layer and the next */
    int64_t end[ARENAS];
} layer_buffers;

/* The input's and the recurrent ones. */
typedef struct {
    gt_tensor weight[2], bias[2];
} parameters;

static gt_tensor matrix_at(const gt_tensor *flat, int64_t at, int64_t rows, int64_t columns) {
    gt_tensor t; /* not cleared, as a small network's step makes a hundred of these */
    gt_tensor_init(&t, flat ? flat->type : GT_F32, flat && flat->cuda);
    t.storage = flat ? flat->storage : NULL;
    t.offset = flat ? flat->offset + at : 0;
    t.dim = 2;
    t.size[0] = rows;
    t.size[1] = t.stride[0] = columns;
    t.stride[1] = 1;
    return t;
}

static gt_tensor carve(const gt_rnn *net, layer_buffers *b, int arena, int64_t rows,
                       int64_t columns) {
    const gt_tensor *arenas[] = {net->reserve, net->kept, net->gradients};
    gt_tensor t = matrix_at(arenas[arena], b->end[arena], rows, columns);
    b->end[arena] += GT_CEIL_DIV(rows * columns, BUFFER_ALIGNMENT) * BUFFER_ALIGNMENT;
    return t;
}

static void find_buffers(const layout *plan, int64_t layer, layer_buffers *b) {
    const gt_rnn *net = plan->net;
    b->y.dim = b->mask.dim = b->dy.dim = 0; /* and no more, as the struct is large */
    for (int arena = 0; arena < ARENAS; arena++)
        b->end[arena] = layer * plan->per_layer[arena];
    for (int d = 0; d < net->directions; d++) {
        gt_recurrence_buffers *own = &b->direction[d];
        own->kept.dim = own->drecurrent.dim = 0;
        own->gates = carve(net, b, RESERVE, plan->rows, plan->width);
        own->previous = carve(net, b, RESERVE, plan->rows, net->units);
        own->product = carve(net, b, RESERVE, net->batch, plan->width);
        own->dgates = carve(net, b, GRADIENTS, plan->rows, plan->width);
        if (GT_CELL_GATES(net->cell) > 1)
            own->kept = carve(net, b, KEPT, plan->rows, net->units);
        if (net->cell == GT_CELL_GRU)
            own->drecurrent = carve(net, b, GRADIENTS, plan->rows, plan->width);
    }
    if (layer == net->layers - 1)
        return;
    b->y = carve(net, b, RESERVE, plan->rows, net->directions * net->units);
    b->dy = carve(net, b, GRADIENTS, plan->rows, net->directions * net->units);
    if (net->dropout > 0)
        b->mask = carve(net, b, RESERVE, plan->rows, net->directions * net->units);
}

/* The elements of all the matrices below a layer. */
static int64_t matrices_before(const layout *plan, int64_t layer) {
    const gt_rnn *net = plan->net;
    int64_t features = layer ? net->inputs + (layer - 1) * net->directions * net->units : 0;
    return net->directions * plan->width * (features + layer * net->units);
}

static parameters find_parameters(const layout *plan, const gt_tensor *flat, int64_t layer, int d) {
    const gt_rnn *net = plan->net;
    int64_t width = plan->width, features = layer ? net->directions * net->units : net->inputs;
    int64_t matrices = matrices_before(plan, layer) + d * width * (features + net->units);
    int64_t biases = matrices_before(plan, net->layers) + (layer * net->directions + d) * 2 * width;
    gt_tensor pair = matrix_at(flat, biases, 2, width);
    return (parameters){{matrix_at(flat, matrices, width, features),
                         matrix_at(flat, matrices + width * features, width, net->units)},
                        {gt_selected(&pair, 0, 0), gt_selected(&pair, 0, 1)}};
}

/* ---- Checks ---- */

static gt_status check_sizes(gt_context *ctx, const gt_rnn *net) {
    if (net->cell > GT_CELL_GRU || net->inputs < 1 || net->units < 1 || net->layers < 1 ||
        net->directions < 1 || net->directions > 2 || net->steps < 1 || net->batch < 1)
        return gt_fail(ctx, GT_EINVAL,
                       "%s: expected a known cell, positive sizes and one or two directions", name);
    double largest = (double)net->steps * (double)net->batch + (double)net->inputs;
    if ((largest + (double)net->units) * (double)net->units * (double)net->layers > 0x1p52)
        return gt_fail(ctx, GT_EINVAL, "%s: the network and its input are too large", name);
    if (!(net->dropout >= 0 && net->dropout < 1))
        return gt_fail(ctx, GT_EINVAL, "%s: expected a dropout in [0, 1), got %g", name,
                       net->dropout);
    for (int64_t t = 0; net->batch_sizes && t < net->steps; t++) {
        int64_t size = net->batch_sizes[t], limit = t ? net->batch_sizes[t - 1] : net->batch;
        if (size < 1 || size > limit)
            return gt_fail(ctx, GT_EINVAL,
                           "%s: expected batch sizes that are positive and never grow, got %" PRId64
                           " after %" PRId64,
                           name, size, limit);
    }
    return GT_OK;
}

/* `flat` is the weights or their gradient, and `what` says which. */
static gt_status plan_layout(gt_context *ctx, layout *plan, const gt_rnn *net, const char *what,
                             const gt_tensor *flat) {
    GT_TRY(check_sizes(ctx, net));
    GT_TRY(gt_check_floating(ctx, name, flat));
    GT_TRY(gt_check_alike(ctx, name, flat, net->reserve));
    GT_TRY(gt_check_alike(ctx, name, flat, net->gradients));
    GT_TRY(gt_check_beside(ctx, name, flat, net->kept));
    if (net->kept && net->kept->type != gt_dtype_math(flat->type))
        return gt_fail(ctx, GT_EINVAL, "%s: expected a %s for the saved cell states, got a %s",
                       name, gt_class_text(gt_dtype_math(flat->type), flat->cuda, "Tensor").text,
                       gt_type_text(net->kept).text);
    *plan = (layout){net, net->batch_sizes ? 0 : net->steps * net->batch,
                     GT_CELL_GATES(net->cell) * net->units};
    for (int64_t t = 0; net->batch_sizes && t < net->steps; t++)
        plan->rows += net->batch_sizes[t];
    int64_t count =
        matrices_before(plan, net->layers) + net->layers * net->directions * 2 * plan->width;
    if (gt_tensor_count(flat) != count || !gt_tensor_is_contiguous(flat))
        return gt_fail(ctx, GT_EINVAL,
                       "%s: expected a contiguous %s of %" PRId64 " elements, got a %s one; call "
                       "reset() after changing the mode, sizes or directions",
                       name, what, count, gt_shape_text(flat).text);
    layer_buffers first, last;
    find_buffers(plan, 0, &first);
    for (int arena = 0; arena < ARENAS; arena++)
        plan->per_layer[arena] = first.end[arena];
    find_buffers(plan, net->layers - 1, &last);
    for (int arena = 0; arena < ARENAS; arena++)
        plan->total[arena] = last.end[arena];
    return GT_OK;
}

/* Gives the number of dimensions. */
static int sequence_shape(const layout *plan, int64_t features, int64_t *size) {
    const gt_rnn *net = plan->net;
    int dim = 0;
    if (net->batch_sizes) {
        size[dim++] = plan->rows;
    } else {
        size[dim++] = net->batch_first ? net->batch : net->steps;
        size[dim++] = net->batch_first ? net->steps : net->batch;
    }
    size[dim++] = features;
    return dim;
}

static gt_status check_sequence(gt_context *ctx, const layout *plan, const gt_tensor *flat,
                                const char *what, const gt_tensor *t, int64_t features) {
    int64_t size[3];
    int dim = sequence_shape(plan, features, size);
    GT_TRY(gt_check_alike(ctx, name, flat, t));
    GT_TRY(gt_tensor_check_bounds(ctx, name, t));
    return gt_check_shape(ctx, name, what, t, dim, size);
}

static gt_status check_state(gt_context *ctx, const gt_rnn *net, const gt_tensor *weight,
                             const char *what, const gt_tensor *given, const gt_tensor *result) {
    int64_t size[] = {net->layers * net->directions, net->batch, net->units};
    GT_TRY(gt_check_alike(ctx, name, weight, given));
    GT_TRY(gt_check_alike(ctx, name, weight, result));
    return gt_check_shape(ctx, name, what, given, 3, size);
}

/* That an earlier call, on a sequence of the same size, has filled the arena. */
static gt_status check_filled(gt_context *ctx, const layout *plan, int arena, const gt_tensor *t) {
    if (gt_tensor_count(t) == plan->total[arena] && gt_tensor_is_contiguous(t))
        return GT_OK;
    return gt_fail(ctx, GT_EINVAL, "%s: %s on this input", name,
                   arena == GRADIENTS ? "accGradParameters was called before updateGradInput"
                                      : "backward was called before forward");
}

/* ---- Results and working copies ---- */

static gt_status resize_dense(gt_context *ctx, gt_tensor *t, const gt_tensor *beside, int dim,
                              const int64_t *size) {
    int64_t contiguous[] = {-1, -1, -1};
    return gt_tensor_resize_on(ctx, t, gt_tensor_device(beside), dim, size, contiguous);
}

static gt_tensor time_major(const gt_rnn *net, const gt_tensor *sequence) {
    return net->batch_first && sequence->dim == 3 ? gt_transposed(sequence, 0, 1) : *sequence;
}

/* One direction's features of a sequence, by step and then by sample. */
static gt_tensor share_of(const gt_rnn *net, const gt_tensor *sequence, int direction) {
    gt_tensor ordered = time_major(net, sequence);
    return gt_narrowed(&ordered, ordered.dim - 1, direction * net->units, net->units);
}

static gt_status input_rows(gt_context *ctx, const layout *plan, gt_tensor *rows, gt_tensor *holder,
                            const gt_tensor *x) {
    gt_tensor ordered = time_major(plan->net, x);
    GT_TRY(gt_as_dense(ctx, rows, holder, &ordered, x->type, x->storage->device));
    *rows = matrix_at(rows, 0, plan->rows, plan->net->inputs);
    return GT_OK;
}

static bool overlaps(const gt_tensor *t, const gt_tensor *result) {
    return result && gt_tensor_device(result) && gt_tensor_may_overlap(t, result);
}

/* Replaces an input by a copy if a result, fed back as that input, would overwrite it too soon. */
static gt_status keep_apart(gt_context *ctx, const gt_tensor **input, gt_tensor *holder,
                            const gt_tensor *result, const gt_rnn_states *states) {
    const gt_tensor *t = *input;
    if (!overlaps(t, result) && !overlaps(t, states->h) && !overlaps(t, states->c))
        return GT_OK;
    GT_TRY(gt_tensor_create(ctx, holder, t->type, t->storage->device, t->dim, t->size));
    *input = holder;
    return gt_submit_copy(ctx, holder, t);
}

/* Sets *dense to the result, or to a stand-in of that type which `finish` copies to it. */
static gt_status begin(gt_context *ctx, gt_tensor *dense, gt_tensor *holder,
                       const gt_tensor *result, gt_dtype type) {
    *dense = *result;
    if (result->type == type && gt_tensor_is_contiguous(result))
        return GT_OK;
    GT_TRY(gt_tensor_create(ctx, holder, type, result->storage->device, result->dim, result->size));
    *dense = *holder;
    return GT_OK;
}

static gt_status finish(gt_context *ctx, const gt_tensor *result, const gt_tensor *holder) {
    return holder->dim ? gt_submit_copy(ctx, result, holder) : GT_OK;
}

static gt_status load_state(gt_context *ctx, const gt_tensor *state, const gt_tensor *given) {
    return given ? gt_copy(ctx, state, given, false)
                 : gt_apply(ctx, "zero", GT_PW_FILL, state, NULL, NULL, gt_whole(0));
}

/* Fills states->h and *c, an LSTM's cell states in the arithmetic type, with the given states. */
static gt_status begin_states(gt_context *ctx, const gt_rnn *net, const gt_tensor *weight,
                              const gt_rnn_states *states, gt_tensor *c, gt_tensor *holder) {
    int64_t size[] = {net->layers * net->directions, net->batch, net->units};
    GT_TRY(resize_dense(ctx, states->h, weight, 3, size));
    GT_TRY(load_state(ctx, states->h, states->given_h));
    if (net->cell != GT_CELL_LSTM)
        return GT_OK;
    GT_TRY(resize_dense(ctx, states->c, weight, 3, size));
    GT_TRY(begin(ctx, c, holder, states->c, gt_dtype_math(weight->type)));
    return load_state(ctx, c, states->given_c);
}

/* ---- One layer ---- */

/* What the layers of one call share. */
typedef struct {
    layout plan;
    const gt_tensor *weight, *h;
    gt_tensor c;
} stack;

static gt_recurrence recurrence_of(const stack *s, const layer_buffers *b, const parameters *p,
                                   int64_t layer, int d) {
    const gt_rnn *net = s->plan.net;
    gt_recurrence walk = {net->cell,        d == 1,       net->steps, net->batch_sizes,
                          &b->direction[d], p->weight[1], p->bias[1]};
    walk.h = gt_selected(s->h, 0, layer * net->directions + d);
    if (s->c.dim)
        walk.c = gt_selected(&s->c, 0, layer * net->directions + d);
    return walk;
}

static gt_status apply_mask(gt_context *ctx, const gt_rnn *net, const gt_tensor *t,
                            const gt_tensor *mask) {
    return gt_apply(ctx, "dropout", GT_PW_SCALED_PRODUCT, t, t, mask,
                    gt_real(1 / (1 - net->dropout)));
}

static gt_status forward_direction(gt_context *ctx, const stack *s, const layer_buffers *b,
                                   int64_t layer, int d, const gt_tensor *y, const gt_tensor *x) {
    parameters p = find_parameters(&s->plan, s->weight, layer, d);
    gt_recurrence walk = recurrence_of(s, b, &p, layer, d);
    gt_tensor turned = gt_transposed(&p.weight[0], 0, 1);
    GT_TRY(gt_layer_gemm(ctx, "rnn_input", &walk.buffers->gates, true, gt_whole(1), x, &turned,
                         &p.bias[0]));
    GT_TEMPORARY(holder);
    gt_tensor share = share_of(s->plan.net, y, d), dense;
    GT_TRY(begin(ctx, &dense, &holder, &share, y->type));
    GT_TRY(gt_recur(ctx, &walk, &dense));
    return finish(ctx, &share, &holder);
}

/* dx is a matrix, or empty if it is not wanted. */
static gt_status backward_direction(gt_context *ctx, const stack *s, const layer_buffers *b,
                                    int64_t layer, int d, const gt_tensor *dx,
                                    const gt_tensor *dy) {
    parameters p = find_parameters(&s->plan, s->weight, layer, d);
    gt_recurrence walk = recurrence_of(s, b, &p, layer, d);
    GT_TEMPORARY(holder);
    gt_tensor share = share_of(s->plan.net, dy, d), dense;
    GT_TRY(gt_as_dense(ctx, &dense, &holder, &share, dy->type, dy->storage->device));
    GT_TRY(gt_recur_grad(ctx, &walk, &dense));
    if (dx->dim == 0)
        return GT_OK;
    return gt_layer_gemm(ctx, "rnn_grad_input", dx, d == 0, gt_whole(1), &walk.buffers->dgates,
                         &p.weight[0], NULL);
}

static gt_status accumulate(gt_context *ctx, const parameters *into, const gt_recurrence_buffers *b,
                            const gt_tensor *x, gt_scalar scale) {
    const gt_tensor *sources[] = {x, &b->previous};
    const gt_tensor *gradients[] = {&b->dgates, b->drecurrent.dim ? &b->drecurrent : &b->dgates};
    for (int i = 0; i < 2; i++) {
        gt_tensor turned = gt_transposed(gradients[i], 0, 1);
        GT_TRY(gt_layer_gemm(ctx, "rnn_grad_weight", &into->weight[i], false, scale, &turned,
                             sources[i], NULL));
        GT_TRY(gt_channel_sum(ctx, &into->bias[i], gradients[i], scale));
    }
    return GT_OK;
}

/* ---- The stack ---- */

gt_status gt_rnn_forward(gt_context *ctx, const gt_rnn *net, gt_tensor *y, const gt_tensor *x,
                         const gt_tensor *weight, const gt_rnn_states *states) {
    stack s = {.weight = weight, .h = states->h};
    GT_TRY(plan_layout(ctx, &s.plan, net, "weight", weight));
    GT_TRY(check_sequence(ctx, &s.plan, weight, "an input", x, net->inputs));
    GT_TRY(gt_check_alike(ctx, name, weight, y));
    GT_TRY(check_state(ctx, net, weight, "hiddenInput", states->given_h, states->h));
    if (net->cell == GT_CELL_LSTM)
        GT_TRY(check_state(ctx, net, weight, "cellInput", states->given_c, states->c));
    int64_t size[3];
    int dim = sequence_shape(&s.plan, net->directions * net->units, size);
    GT_TRY(resize_dense(ctx, net->reserve, weight, 1, &s.plan.total[RESERVE]));
    GT_TRY(resize_dense(ctx, net->kept, weight, 1, &s.plan.total[KEPT]));
    GT_TRY(resize_dense(ctx, y, weight, dim, size));

    GT_TEMPORARY(x_holder);
    GT_TEMPORARY(c_holder);
    GT_TEMPORARY(apart);
    gt_tensor below;
    GT_TRY(keep_apart(ctx, &x, &apart, y, states));
    GT_TRY(input_rows(ctx, &s.plan, &below, &x_holder, x));
    GT_TRY(begin_states(ctx, net, weight, states, &s.c, &c_holder));
    for (int64_t layer = 0; layer < net->layers; layer++) {
        layer_buffers b;
        find_buffers(&s.plan, layer, &b);
        for (int d = 0; d < net->directions; d++)
            GT_TRY(forward_direction(ctx, &s, &b, layer, d, b.y.dim ? &b.y : y, &below));
        if (b.mask.dim) {
            gt_scalar keep[] = {gt_real(1 - net->dropout), gt_whole(0)};
            GT_TRY(
                gt_random_fill(ctx, "dropout", &ctx->generator, &b.mask, GT_DRAW_BERNOULLI, keep));
            GT_TRY(apply_mask(ctx, net, &b.y, &b.mask));
        }
        below = b.y;
    }
    return finish(ctx, states->c, &c_holder);
}

gt_status gt_rnn_grad_input(gt_context *ctx, const gt_rnn *net, gt_tensor *dx, const gt_tensor *dy,
                            const gt_tensor *weight, const gt_rnn_states *states) {
    stack s = {.weight = weight, .h = states->h};
    GT_TRY(plan_layout(ctx, &s.plan, net, "weight", weight));
    GT_TRY(check_filled(ctx, &s.plan, RESERVE, net->reserve));
    GT_TRY(check_filled(ctx, &s.plan, KEPT, net->kept));
    GT_TRY(check_sequence(ctx, &s.plan, weight, "gradOutput", dy, net->directions * net->units));
    GT_TRY(gt_check_alike(ctx, name, weight, dx));
    GT_TRY(check_state(ctx, net, weight, "gradHiddenOutput", states->given_h, states->h));
    if (net->cell == GT_CELL_LSTM)
        GT_TRY(check_state(ctx, net, weight, "gradCellOutput", states->given_c, states->c));
    GT_TRY(resize_dense(ctx, net->gradients, weight, 1, &s.plan.total[GRADIENTS]));

    GT_TEMPORARY(dx_holder);
    GT_TEMPORARY(c_holder);
    GT_TEMPORARY(apart);
    gt_tensor ordered = {0}, rows = {0};
    if (dx) {
        int64_t size[3];
        int dim = sequence_shape(&s.plan, net->inputs, size);
        GT_TRY(resize_dense(ctx, dx, weight, dim, size));
        ordered = time_major(net, dx);
        GT_TRY(begin(ctx, &rows, &dx_holder, &ordered, dx->type));
        rows = matrix_at(&rows, 0, s.plan.rows, net->inputs);
    }
    GT_TRY(keep_apart(ctx, &dy, &apart, dx, states));
    GT_TRY(begin_states(ctx, net, weight, states, &s.c, &c_holder));
    for (int64_t layer = net->layers - 1; layer >= 0; layer--) {
        layer_buffers b, below;
        find_buffers(&s.plan, layer, &b);
        below.dy = rows;
        if (layer > 0)
            find_buffers(&s.plan, layer - 1, &below);
        if (b.mask.dim)
            GT_TRY(apply_mask(ctx, net, &b.dy, &b.mask));
        for (int d = 0; d < net->directions; d++)
            GT_TRY(backward_direction(ctx, &s, &b, layer, d, &below.dy, b.dy.dim ? &b.dy : dy));
    }
    GT_TRY(finish(ctx, &ordered, &dx_holder));
    return finish(ctx, states->c, &c_holder);
}

gt_status gt_rnn_grad_weight(gt_context *ctx, const gt_rnn *net, const gt_tensor *dweight,
                             const gt_tensor *x, gt_scalar scale) {
    layout plan;
    GT_TRY(plan_layout(ctx, &plan, net, "gradWeight", dweight));
    GT_TRY(check_filled(ctx, &plan, RESERVE, net->reserve));
    GT_TRY(check_filled(ctx, &plan, GRADIENTS, net->gradients));
    GT_TRY(check_sequence(ctx, &plan, dweight, "an input", x, net->inputs));
    GT_TEMPORARY(holder);
    gt_tensor rows;
    GT_TRY(input_rows(ctx, &plan, &rows, &holder, x));
    /* From the top, the order in which a graph has the gates' gradients ready. */
    for (int64_t layer = net->layers - 1; layer >= 0; layer--) {
        layer_buffers b, below;
        find_buffers(&plan, layer, &b);
        below.y = rows;
        if (layer > 0)
            find_buffers(&plan, layer - 1, &below);
        for (int d = 0; d < net->directions; d++) {
            parameters into = find_parameters(&plan, dweight, layer, d);
            GT_TRY(accumulate(ctx, &into, &b.direction[d], &below.y, scale));
        }
    }
    return GT_OK;
}
