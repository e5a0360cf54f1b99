/* Host matrices in the form that LAPACK takes. */
#include "ops/columns.h"

#include "ops/matrix.h"
#include "ops/pointwise.h"

gt_status gt_columns_create(const gt_linalg_call *call, gt_columns *m, int64_t rows,
                            int64_t columns) {
    gt_context *ctx = call->ctx;
    if (rows > INT32_MAX || columns > INT32_MAX || rows * columns > INT32_MAX)
        return gt_fail(ctx, GT_EINVAL,
                       "%s: LAPACK takes at most 2^31 - 1 elements, and this needs %" PRId64
                       "x%" PRId64,
                       call->name, rows, columns);
    GT_TRY(
        gt_tensor_create(ctx, &m->tensor, GT_F64, ctx->devices[0], 2, (int64_t[]){columns, rows}));
    GT_TRY(gt_fill(ctx, &m->tensor, gt_whole(0)));
    m->tensor = gt_transposed(&m->tensor, 0, 1);
    m->data = (double *)m->tensor.storage->block->data;
    m->rows = (int)rows;
    m->columns = (int)columns;
    return GT_OK;
}

static gt_status read_from(const gt_linalg_call *call, gt_columns *m, const gt_tensor *t) {
    GT_TRY(gt_columns_create(call, m, t->size[0], t->dim == 2 ? t->size[1] : 1));
    return gt_copy(call->ctx, &m->tensor, t, false);
}

gt_status gt_columns_read(const gt_linalg_call *call, gt_columns *m, int i) {
    GT_TRY(gt_check_matrix(call->ctx, call->name, call->in[i]));
    return read_from(call, m, call->in[i]);
}

gt_status gt_columns_read_square(const gt_linalg_call *call, gt_columns *m, int i) {
    const gt_tensor *t = call->in[i];
    if (t->dim != 2 || t->size[0] != t->size[1])
        return gt_fail(call->ctx, GT_EINVAL, "%s: expected a square matrix, got size %s",
                       call->name, gt_shape_text(t).text);
    return read_from(call, m, t);
}

gt_status gt_columns_read_rows(const gt_linalg_call *call, gt_columns *m, int i, int rows) {
    const gt_tensor *t = call->in[i];
    if (t->dim < 1 || t->dim > 2 || t->size[0] != rows)
        return gt_fail(call->ctx, GT_EINVAL,
                       "%s: expected a right-hand side with %d rows, got size %s", call->name, rows,
                       gt_shape_text(t).text);
    return read_from(call, m, t);
}

void gt_columns_keep_triangle(gt_columns *m, char which) {
    for (int64_t column = 0; column < m->columns; column++)
        for (int64_t row = 0; row < m->rows; row++)
            if (which == 'U' ? row > column : row < column)
                m->data[column * m->rows + row] = 0;
}

gt_status gt_columns_give(const gt_linalg_call *call, int i, gt_tensor from) {
    gt_tensor *out = call->out[i];
    if (gt_tensor_is_contiguous(out) || !gt_tensor_same_shape(out, &from)) {
        bool by_columns = from.dim == 2 && from.stride[0] == 1;
        GT_TRY(gt_tensor_resize_on(call->ctx, out, gt_tensor_device(call->in[0]), from.dim,
                                   from.size, by_columns ? (int64_t[]){1, from.size[0]} : NULL));
    }
    return gt_copy(call->ctx, out, &from, false);
}
