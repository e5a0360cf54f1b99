/* Loops over CPU tensors of any strides. For a tensor named x, the code sees its element as
 * *x_data. In the DIM_APPLY forms it runs once for each line along a dimension, which starts at
 * x_data and has x_size elements, x_stride apart. */
#ifndef TH_TENSOR_APPLY_INC
#define TH_TENSOR_APPLY_INC

#include "THCore.h"

#define TH_PAIR_(x, y, dim) th_check_pair((const th_tensor *)x, (const th_tensor *)y, dim)
#define TH_OPEN_(Type, x, dim)                                                                     \
    th_cursor x##_cursor;                                                                          \
    Type *x##_data = (Type *)th_first_run(&x##_cursor, (const th_tensor *)x, dim)
#define TH_STEP_(Type, x)                                                                          \
    x##_data = --x##_cursor.left ? x##_data + x##_cursor.stride : (Type *)th_next_run(&x##_cursor)

#define TH_OPEN_LINES_(Type, x, dim)                                                               \
    TH_OPEN_(Type, x, th_check_dim((const th_tensor *)x, dim));                                    \
    __attribute__((unused)) long x##_size = x##_cursor.left, x##_stride = x##_cursor.stride, x##_i
#define TH_NEXT_LINE_(Type, x) x##_data = (Type *)th_next_run(&x##_cursor)

/* The code may end the loop by setting TH_TENSOR_APPLY_hasFinished. */
#define TH_LOOP_(count, openings, steps, ...)                                                      \
    {                                                                                              \
        ptrdiff_t th_left_ = count;                                                                \
        int TH_TENSOR_APPLY_hasFinished = 0;                                                       \
        openings;                                                                                  \
        for (; th_left_ > 0 && !TH_TENSOR_APPLY_hasFinished; th_left_--, steps) {                  \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
    }
#define TH_LIST_(...) __VA_ARGS__

/* With one tensor, the code may instead take a whole run of x_size elements, x_stride apart, and
 * `break` to the next. */
#define TH_TENSOR_APPLY(X, x, ...)                                                                 \
    TH_LOOP_(                                                                                      \
        TH_PAIR_(x, x, -1), TH_OPEN_(X, x, -1); const long x##_size = x##_cursor.left;             \
        const long x##_stride = x##_cursor.stride,                                                 \
        TH_LIST_(th_left_ -= x##_size - 1, TH_NEXT_LINE_(X, x)),                                   \
        for (long x##_i = 0; x##_i < x##_size && !TH_TENSOR_APPLY_hasFinished;                     \
             x##_i++, x##_data += x##_stride) { __VA_ARGS__; })
#define TH_TENSOR_APPLY2(X, x, Y, y, ...)                                                          \
    TH_LOOP_(TH_PAIR_(x, y, -1), TH_OPEN_(X, x, -1);                                               \
             TH_OPEN_(Y, y, -1), TH_LIST_(TH_STEP_(X, x), TH_STEP_(Y, y)), __VA_ARGS__)
#define TH_TENSOR_APPLY3(X, x, Y, y, Z, z, ...)                                                    \
    TH_LOOP_((TH_PAIR_(x, y, -1), TH_PAIR_(x, z, -1)), TH_OPEN_(X, x, -1); TH_OPEN_(Y, y, -1);     \
             TH_OPEN_(Z, z, -1), TH_LIST_(TH_STEP_(X, x), TH_STEP_(Y, y), TH_STEP_(Z, z)),         \
             __VA_ARGS__)

#define TH_TENSOR_DIM_APPLY(X, x, dim, ...)                                                        \
    TH_LOOP_(TH_PAIR_(x, x, dim), TH_OPEN_LINES_(X, x, dim), TH_NEXT_LINE_(X, x), __VA_ARGS__)
#define TH_TENSOR_DIM_APPLY2(X, x, Y, y, dim, ...)                                                 \
    TH_LOOP_(TH_PAIR_(x, y, dim), TH_OPEN_LINES_(X, x, dim);                                       \
             TH_OPEN_LINES_(Y, y, dim), TH_LIST_(TH_NEXT_LINE_(X, x), TH_NEXT_LINE_(Y, y)),        \
             __VA_ARGS__)
#define TH_TENSOR_DIM_APPLY3(X, x, Y, y, Z, z, dim, ...)                                           \
    TH_LOOP_((TH_PAIR_(x, y, dim), TH_PAIR_(x, z, dim)), TH_OPEN_LINES_(X, x, dim);                \
             TH_OPEN_LINES_(Y, y, dim);                                                            \
             TH_OPEN_LINES_(Z, z, dim),                                                            \
             TH_LIST_(TH_NEXT_LINE_(X, x), TH_NEXT_LINE_(Y, y), TH_NEXT_LINE_(Z, z)), __VA_ARGS__)

/* Unchecked access to one element. */
#define TH_AT_(t, place) ((t)->storage->data[(t)->storageOffset + (place)])
#define TH_ALONG_(t, dim, index) ((index) * (t)->stride[dim])
#define THTensor_fastGet1d(t, i) TH_AT_(t, TH_ALONG_(t, 0, i))
#define THTensor_fastGet2d(t, i, j) TH_AT_(t, TH_ALONG_(t, 0, i) + TH_ALONG_(t, 1, j))
#define THTensor_fastGet3d(t, i, j, k)                                                             \
    TH_AT_(t, TH_ALONG_(t, 0, i) + TH_ALONG_(t, 1, j) + TH_ALONG_(t, 2, k))
#define THTensor_fastSet1d(t, i, value) (THTensor_fastGet1d(t, i) = (value))
#define THTensor_fastSet2d(t, i, j, value) (THTensor_fastGet2d(t, i, j) = (value))
#define THTensor_fastSet3d(t, i, j, k, value) (THTensor_fastGet3d(t, i, j, k) = (value))

#endif
