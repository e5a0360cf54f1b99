/* Matrices in the form that core/linalg.h takes, and where they go. */
#include "ops/columns.h"

#include "door/transfer.h"
#include "ops/matrix.h"
#include "ops/pointwise.h"

/* Up to here the CPU is as quick as a GPU's chain of launches, copies included. */
enum { FEW_ELEMENTS = 64 * 64 };

gt_linalg_call gt_linalg_on_host(const gt_linalg_call *call) {
    gt_linalg_call moved = *call;
    moved.device = call->ctx->devices[0];
    moved.type = GT_F64;
    return moved;
}

gt_status gt_linalg_run(gt_linalg *run, gt_linalg_call call, int input_count) {
    gt_device *device = gt_tensor_device(call.in[0]);
    bool large = false;
    for (int i = 0; i < input_count; i++)
        large |= gt_tensor_count(call.in[i]) > FEW_ELEMENTS;
    call = gt_linalg_on_host(&call);
    if (large && run != gt_eig && run != gt_pstrf && device && device->backend->has_routines &&
        device->backend->has_routines()) {
        call.device = device;
        call.type = gt_dtype_math(call.in[0]->type);
    }
    return run(&call);
}

gt_status gt_columns_create(const gt_linalg_call *call, gt_tensor *m, int64_t rows,
                            int64_t columns) {
    if (rows > INT32_MAX || columns > INT32_MAX || rows * columns > INT32_MAX)
        return gt_fail(call->ctx, GT_EINVAL,
                       "%s: LAPACK takes at most 2^31 - 1 elements, and this needs %" PRId64
                       "x%" PRId64,
                       call->name, rows, columns);
    GT_TRY(gt_tensor_create(call->ctx, m, call->type, call->device, 2, (int64_t[]){columns, rows}));
    *m = gt_transposed(m, 0, 1);
    return GT_OK;
}

static gt_status read_from(const gt_linalg_call *call, gt_tensor *m, const gt_tensor *from) {
    GT_TRY(gt_columns_create(call, m, from->size[0], from->dim == 2 ? from->size[1] : 1));
    return gt_copy(call->ctx, m, from, false);
}

gt_status gt_columns_read(const gt_linalg_call *call, gt_tensor *m, const gt_tensor *from) {
    GT_TRY(gt_check_matrix(call->ctx, call->name, from));
    return read_from(call, m, from);
}

gt_status gt_columns_read_square(const gt_linalg_call *call, gt_tensor *m, const gt_tensor *from) {
    if (from->dim != 2 || from->size[0] != from->size[1])
        return gt_fail(call->ctx, GT_EINVAL, "%s: expected a square matrix, got size %s",
                       call->name, gt_shape_text(from).text);
    return read_from(call, m, from);
}

gt_status gt_columns_read_rows(const gt_linalg_call *call, gt_tensor *m, const gt_tensor *from,
                               int64_t rows) {
    if (from->dim < 1 || from->dim > 2 || from->size[0] != rows)
        return gt_fail(call->ctx, GT_EINVAL,
                       "%s: expected a right-hand side with %" PRId64 " rows, got size %s",
                       call->name, rows, gt_shape_text(from).text);
    return read_from(call, m, from);
}

gt_status gt_columns_keep_triangle(const gt_linalg_call *call, const gt_tensor *m, char which) {
    gt_tensor by_rows = gt_transposed(m, 0, 1);
    return gt_triangle(call->ctx, call->name, which != 'U', &by_rows, &by_rows, 0);
}

/* Launches what is queued, since the routine's work goes straight to the stream. */
static gt_status expose(const gt_linalg_call *call, const gt_tensor *m, gt_routine_matrix *out) {
    if (!m)
        return GT_OK;
    *out = (gt_routine_matrix){NULL, (int)m->size[0], (int)m->size[1],
                               (int)GT_MAX(m->size[0], m->stride[1])};
    return gt_tensor_expose(call->ctx, m, false, &out->data);
}

gt_status gt_columns_run(const gt_linalg_call *call, gt_routine routine, const char *options,
                         gt_routine_operands operands, int *info) {
    gt_routine_call request = {routine, call->type};
    for (int i = 0; i < GT_COUNT(request.option) && options[i]; i++)
        request.option[i] = options[i];
    gt_routine_matrix vector = {0};
    GT_TRY(expose(call, operands.a, &request.a));
    GT_TRY(expose(call, operands.b, &request.b));
    GT_TRY(expose(call, operands.c, &request.c));
    GT_TRY(expose(call, operands.vector, &vector));
    request.vector = vector.data;
    request.count = vector.rows;
    gt_lane *lane;
    GT_TRY(gt_lane_for(call->ctx, call->device, &lane));
    return call->device->backend->run_routine(lane, &request, info ? info : &(int){0});
}

gt_status gt_columns_give(const gt_linalg_call *call, int i, gt_tensor from) {
    gt_tensor *out = call->out[i];
    if (gt_tensor_is_contiguous(out) || !gt_tensor_same_shape(out, &from))
        GT_TRY(gt_tensor_resize_on(call->ctx, out, gt_tensor_device(call->in[0]), from.dim,
                                   from.size, from.dim == 2 ? (int64_t[]){1, from.size[0]} : NULL));
    return gt_copy(call->ctx, out, &from, false);
}

gt_status gt_columns_give_rows(const gt_linalg_call *call, int i, gt_tensor from) {
    GT_TRY(gt_result_resize(call->ctx, call->out[i], call->in[0], from.dim, from.size));
    return gt_copy(call->ctx, call->out[i], &from, false);
}
