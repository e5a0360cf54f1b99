/* Checks that many ops share. `op` is the name that the script used. */
#ifndef GT_OPS_CHECK_H
#define GT_OPS_CHECK_H

#include <inttypes.h>

#include "door/memory.h"
#include "door/submit.h"

/* The same class, and where both have memory the same device. `other` may be NULL. */
gt_status gt_check_alike(gt_context *ctx, const char *op, const gt_tensor *t,
                         const gt_tensor *other);
/* Both Cuda tensors or neither, and on one device; the element types may differ. */
gt_status gt_check_beside(gt_context *ctx, const char *op, const gt_tensor *t,
                          const gt_tensor *other);
/* A result that holds sums over t: beside it, and of its arithmetic type. May be NULL. */
gt_status gt_check_statistics(gt_context *ctx, const char *op, const gt_tensor *sums,
                              const gt_tensor *t);
gt_status gt_check_floating(gt_context *ctx, const char *op, const gt_tensor *t);
gt_status gt_check_same_count(gt_context *ctx, const char *op, const gt_tensor *t,
                              const gt_tensor *other);
/* `what` names the operand: "bias", "gradOutput". `t` may be NULL. */
gt_status gt_check_shape(gt_context *ctx, const char *op, const char *what, const gt_tensor *t,
                         int dim, const int64_t *size);
/* Refuses 16-bit floats as `what` ("labels") if they cannot hold each number up to `limit`. */
gt_status gt_check_exact(gt_context *ctx, const char *op, const char *what, const gt_tensor *t,
                         int64_t limit);
/* A result that is to hold indices up to `limit` into t: Long, or for old scripts a CudaTensor. */
gt_status gt_check_index_result(gt_context *ctx, const char *op, const gt_tensor *indices,
                                const gt_tensor *t, int64_t limit);

/* Sets *t to a borrowed view of `source`, if that is contiguous, of this type and on this device;
 * otherwise to a copy that `holder` (a GT_TEMPORARY) owns. */
gt_status gt_as_dense(gt_context *ctx, gt_tensor *t, gt_tensor *holder, const gt_tensor *source,
                      gt_dtype type, gt_device *device);

#endif
