/* The LAPACK calls. */
#include "ops/linalg.h"

#include "bind/signature.h"

/* Each option is a pair of letters, of which the first is the default. */
static const struct {
    const char *name, *signature;
    gt_linalg *run;
    int results;
    const char *options[3];
} routines[] = {
    {"gesv", "r r T T", gt_gesv, 2},
    {"trtrs", "r r T T s? s? s?", gt_trtrs, 2, {"UL", "NT", "NU"}},
    {"gels", "r r T T", gt_gels, 2},
    {"inverse", "r T", gt_inverse, 1},
    {"potrf", "r T s?", gt_potrf, 1, {"UL"}},
    {"potri", "r T s?", gt_potri, 1, {"UL"}},
    {"potrs", "r T T s?", gt_potrs, 1, {"UL"}},
    {"pstrf", "r P T s?", gt_pstrf, 2, {"UL"}},
    {"symeig", "r r T s? s?", gt_symeig, 2, {"NV", "UL"}},
    {"eig", "r r T s?", gt_eig, 2, {"NV"}},
    {"svd", "r r r T s?", gt_svd, 3, {"SA"}},
    {"qr", "r r T", gt_qr, 2},
    {"geqrf", "r r T", gt_geqrf, 2},
    {"orgqr", "r T T", gt_orgqr, 1},
    {"ormqr", "r T T T s? s?", gt_ormqr, 1, {"LR", "NT"}},
};

static gt_status run_routine(gtl_call *c) {
    int results = routines[c->variant].results;
    gt_linalg_call call = {c->ctx, c->name, c->t, c->t + results};
    GT_TRY(gt_check_floating(c->ctx, c->name, call.in[0]));
    for (int i = 0; i < c->tensor_count; i++) {
        bool pivots = routines[c->variant].run == gt_pstrf && i == 1;
        GT_TRY((pivots ? gt_check_beside : gt_check_alike)(c->ctx, c->name, call.in[0], c->t[i]));
        for (int j = 0; j < i && i < results; j++)
            if (c->t[i] == c->t[j])
                return gt_fail(c->ctx, GT_EINVAL, "%s: expected a separate tensor for each result",
                               c->name);
    }
    for (int i = 0; i < GT_COUNT(routines->options) && routines[c->variant].options[i]; i++)
        call.option[i] = gtl_check_option(c, i, routines[c->variant].options[i]);
    return gt_linalg_run(routines[c->variant].run, call, c->tensor_count - results);
}

void gtl_open_linalg(lua_State *L, const gtl_module *module) {
    for (int i = 0; i < GT_COUNT(routines); i++)
        gtl_register(L, module,
                     &(gtl_binding){routines[i].name, routines[i].signature, run_routine, i}, 1);
}
