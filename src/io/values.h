/* Runs of values in a stream, spelled as Torch7's files spell them.
 *
 * In binary they are the elements' bytes, in either byte order, with longs of 8 or 4 bytes. In
 * text, one-byte types stay raw, the others are numbers with a space between them, and a line end
 * follows each run that is not empty. */
#ifndef GT_IO_VALUES_H
#define GT_IO_VALUES_H

#include "core/tensor.h"
#include "io/stream.h"

/* To and from host memory. `done` counts the elements moved, also on failure. */
gt_status gt_values_read(gt_context *ctx, gt_stream *s, gt_dtype type, void *data, int64_t count,
                         int64_t *done);
gt_status gt_values_write(gt_context *ctx, gt_stream *s, gt_dtype type, const void *data,
                          int64_t count);

/* The most elements, up to `count`, that the rest of the stream could hold. */
int64_t gt_values_available(gt_stream *s, gt_dtype type, int64_t count);

/* Fills the first `count` elements of a storage on any device. A storage that is too short grows,
 * but never by much more than the stream has been seen to hold. */
gt_status gt_values_read_storage(gt_context *ctx, gt_stream *s, gt_storage *storage, int64_t count,
                                 int64_t *done);

/* Writes any tensor's elements in row-major order. Those that do not lie in a row in host memory
 * pass through a buffer of bounded size. */
gt_status gt_values_write_tensor(gt_context *ctx, gt_stream *s, const gt_tensor *t);

#endif
