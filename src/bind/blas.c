/* Matrix products. */
#include "ops/blas.h"

#include "bind/signature.h"

static gt_status product(gtl_call *c) {
    /* Torch7's mm does not resize a result that it is given. */
    const gt_tensor *shaped = c->variant == GT_PRODUCT_MM && c->result_given ? c->t[0] : NULL;
    if (shaped && c->t[1]->dim == 2 && c->t[2]->dim == 2)
        GT_TRY(gt_check_shape(c->ctx, c->name, "a result", shaped, 2,
                              (int64_t[]){c->t[1]->size[0], c->t[2]->size[1]}));
    return gt_add_product(c->ctx, c->name, (gt_product)c->variant, c->t[0], gt_whole(0), NULL,
                          gt_whole(1), c->t[1], c->t[2]);
}

/* mm or bmm, into a result that it resizes. */
static gt_status any_product(gtl_call *c) {
    bool batch = c->t[1]->dim == 3;
    return gt_add_product(c->ctx, batch ? "bmm" : "mm", batch ? GT_PRODUCT_BATCH : GT_PRODUCT_MM,
                          c->t[0], gt_whole(0), NULL, c->k[0], c->t[1], c->t[2]);
}

static gt_status add_scaled(gtl_call *c) {
    return gt_add_product(c->ctx, c->name, (gt_product)c->variant, c->t[0], c->k[0], c->t[1],
                          c->k[1], c->t[2], c->t[3]);
}

static gt_status add(gtl_call *c) {
    c->k[1] = c->k[0];
    c->k[0] = gt_whole(1);
    return add_scaled(c);
}

/* A method takes one number as alpha, and so wants both or neither before a tensor to add to. */
#define ADDING(name, kind)                                                                         \
    {"torch." name, "R n=1 T n=1 T T", add_scaled, kind}, {":" name, "R S n=1 T T", add, kind}, {  \
        ":" name, "R n S n T T", add_scaled, kind                                                  \
    }

static const gtl_binding bindings[] = {
    {"mm", "R T T", product, GT_PRODUCT_MM},
    {"mv", "R T T", product, GT_PRODUCT_MV},
    {"ger", "R T T", product, GT_PRODUCT_OUTER},
    {"bmm", "R T T", product, GT_PRODUCT_BATCH},
    {"nn.product", "W T T n=1", any_product, 0},
    ADDING("addmm", GT_PRODUCT_MM),
    ADDING("addmv", GT_PRODUCT_MV),
    ADDING("addr", GT_PRODUCT_OUTER),
    ADDING("baddbmm", GT_PRODUCT_BATCH),
    ADDING("addbmm", GT_PRODUCT_BATCH_SUM),
};

void gtl_open_blas(lua_State *L, const gtl_module *module) {
    gtl_register(L, module, bindings, GT_COUNT(bindings));
}
