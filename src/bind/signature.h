/* Signatures: one declaration gives torch.f(...), t:f(...) and their result-first forms.
 *
 * A signature is a list of letters with spaces between. `?` after one makes it optional, and `=N`
 * optional with a default. A nil argument stands for an optional one that is left out.
 *
 *   Results, which the call returns in order:
 *     R  new if it is left out; in a method, always the object itself
 *     r  new if it is left out, in a method too
 *     B  like r, but a new one is a ByteTensor     I  like r, but a new one is a LongTensor
 *     P  like r, but a new one is an IntTensor     W  must be given
 *   A new result has the class of the first tensor that is given, or else the default class.
 *
 *   Inputs:
 *     T  a tensor      S  a tensor; in a method it may be left out, and is then the object itself
 *     n  a number      i  an integer (truncated)      b  a boolean      s  a string      t  a table
 *     d  a dimension, handed on counted from 0; -1 if it is left out and has no default
 *     z  sizes: a LongStorage, or all the remaining numbers
 *     G  a generator; always optional, and by default the global one
 *
 * The handler finds tensors in t, numbers in k, and the rest in n, each in the signature's order.
 * An input that is also a result comes as a copy, so that resizing the result leaves it alone;
 * except an S that follows the result, which must then keep its shape. */
#ifndef GT_BIND_SIGNATURE_H
#define GT_BIND_SIGNATURE_H

#include "bind/bind.h"

enum { GTL_MAX_TOKENS = 20, GTL_MAX_INTEGERS = 14 };

typedef struct {
    lua_State *L;
    gtl_state *state;
    gt_context *ctx;
    const char *name;
    int variant;                   /* of the binding that matched */
    gt_tensor *t[GT_MAX_OPERANDS]; /* NULL if left out */
    int tensor_count;              /* in the signature */
    bool result_given;             /* the first result came from the caller */
    gt_scalar k[GT_MAX_SCALARS];   /* 0 if left out with no default */
    int64_t n[GTL_MAX_INTEGERS];   /* strings and tables as stack indices, 0 if left out */
    int dim;                       /* z */
    int64_t size[GT_MAX_DIMS];     /* z */
    gt_generator *generator;       /* G */
    int answers; /* values that the handler has pushed, to return in place of the results */
} gtl_call;

/* May also raise. */
typedef gt_status gtl_handler(gtl_call *call);

/* Bindings with one name are tried in the order they were registered. A name that starts with
 * "torch." is only a function, with ":" only a method, and with "nn." goes to core.nn; any other is
 * both a function of torch and a method. */
typedef struct {
    const char *name, *signature;
    gtl_handler *handler;
    int variant;
} gtl_binding;

/* The strings must outlive the Lua state. */
void gtl_register(lua_State *L, const gtl_module *module, const gtl_binding *bindings, int count);

/* The string that is the call's integer `i`, which must be one of two letters; by default the
 * first. */
char gtl_check_option(const gtl_call *call, int i, const char *pair);

static inline gt_status gtl_answer(gtl_call *call, gt_dtype type, gt_scalar value) {
    gtl_push_scalar(call->L, type, value);
    call->answers++;
    return GT_OK;
}

static inline gt_status gtl_answer_boolean(gtl_call *call, bool value) {
    lua_pushboolean(call->L, value);
    call->answers++;
    return GT_OK;
}

#endif
