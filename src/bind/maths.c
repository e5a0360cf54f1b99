/* Sorting, scans, masks, weighted draws, diagonals and triangles, histograms and convolution. */
#include "bind/signature.h"
#include "ops/matrix.h"
#include "ops/sample.h"
#include "ops/scan.h"
#include "ops/signal.h"
#include "ops/sort.h"

/* sort, median and mode: [dimension] and, for sort, [descending]. */
static gt_status rank(gtl_call *c) {
    return gt_rank(c->ctx, c->name, (gt_ranking)c->variant, c->t[0], c->t[1], c->t[2], c->n[0], 0,
                   c->variant == GT_RANK_ALL && c->n[1]);
}

/* topk and kthvalue. The result of topk is always sorted, so its last flag changes nothing. */
static gt_status rank_to(gtl_call *c) {
    return gt_rank(c->ctx, c->name, (gt_ranking)c->variant, c->t[0], c->t[1], c->t[2], c->n[1],
                   c->n[0], c->variant == GT_RANK_TOP && c->n[2]);
}

static gt_status scan(gtl_call *c) {
    return gt_scan(c->ctx, c->name, c->variant, c->t[0], c->t[1], c->n[0]);
}

static gt_status nonzero(gtl_call *c) { return gt_nonzero(c->ctx, c->t[0], c->t[1]); }

static gt_status masked_select(gtl_call *c) {
    return gt_masked_select(c->ctx, c->t[0], c->t[1], c->t[2]);
}

static gt_status masked_copy(gtl_call *c) {
    return gt_masked_copy(c->ctx, c->t[0], c->t[1], c->t[2]);
}

static gt_status multinomial(gtl_call *c) {
    return gt_multinomial(c->ctx, c->generator, c->t[0], c->t[1], c->n[0], c->n[1]);
}

static gt_status bernoulli(gtl_call *c) {
    return gt_bernoulli_each(c->ctx, c->generator, c->t[0], c->t[1]);
}

/* The variant is the index of the number of columns. */
static gt_status eye(gtl_call *c) { return gt_eye(c->ctx, c->t[0], c->n[0], c->n[c->variant]); }

static gt_status diag(gtl_call *c) { return gt_diag(c->ctx, c->t[0], c->t[1], c->n[0]); }

static gt_status trace(gtl_call *c) {
    gt_scalar total;
    GT_TRY(gt_trace(c->ctx, c->t[0], &total));
    return gtl_answer(c, c->t[0]->type, total);
}

static gt_status triangle(gtl_call *c) {
    return gt_triangle(c->ctx, c->name, c->variant, c->t[0], c->t[1], c->n[0]);
}

static gt_status cross(gtl_call *c) { return gt_cross(c->ctx, c->t[0], c->t[1], c->t[2], c->n[0]); }

static gt_status renorm(gtl_call *c) {
    return gt_renorm(c->ctx, c->t[0], c->t[1], c->k[0].value, c->n[0], c->k[1].value);
}

static gt_status histogram(gtl_call *c) {
    return gt_histogram(c->ctx, c->name, c->variant, c->t[0], c->t[1], c->n[0], c->k[0].value,
                        c->k[1].value);
}

enum { FLIPPED = 1, VOLUME = 2 };

static gt_status correlate(gtl_call *c) {
    return gt_correlate(c->ctx, c->name, c->variant & VOLUME ? 3 : 2, c->variant & FLIPPED,
                        gtl_check_option(c, 0, "VF") == 'F', c->t[0], c->t[1], c->t[2]);
}

static const gtl_binding bindings[] = {
    {"sort", "r I T d? b?", rank, GT_RANK_ALL},
    {"median", "r I T d?", rank, GT_RANK_MEDIAN},
    {"mode", "r I T d?", rank, GT_RANK_MODE},
    {"topk", "r I T i=1 d? b? b?", rank_to, GT_RANK_TOP},
    {"kthvalue", "r I T i d?", rank_to, GT_RANK_KTH},
    {"cumsum", "r T d=1", scan, false},
    {"cumprod", "r T d=1", scan, true},
    {"nonzero", "I T", nonzero, 0},
    {":maskedSelect", "r T T", masked_select, 0},
    {":maskedCopy", "W T T", masked_copy, 0},
    {"multinomial", "I G T i b?", multinomial, 0},
    {"bernoulli", "W G T", bernoulli, 0},
    {"eye", "R i", eye, 0},
    {"eye", "R i i", eye, 1},
    {"diag", "r T i=0", diag, 0},
    {"trace", "T", trace, 0},
    {"tril", "r T i=0", triangle, false},
    {"triu", "r T i=0", triangle, true},
    {"cross", "r T T d?", cross, 0},
    {"renorm", "R S n d n", renorm, 0},
    {"histc", "r T i=100 n=0 n=0", histogram, false},
    {"bhistc", "r T i=100 n=0 n=0", histogram, true},
    {"conv2", "r T T s?", correlate, FLIPPED},
    {"xcorr2", "r T T s?", correlate, 0},
    {"conv3", "r T T s?", correlate, FLIPPED | VOLUME},
    {"xcorr3", "r T T s?", correlate, VOLUME},
};

void gtl_open_maths(lua_State *L, const gtl_module *module) {
    gtl_register(L, module, bindings, GT_COUNT(bindings));
}
