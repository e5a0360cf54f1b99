/* Single numbers as text, spelled the same whatever the locale. */
#ifndef GT_IO_TEXT_H
#define GT_IO_TEXT_H

#include "io/stream.h"

/* Skips white space, then takes the characters of one number and no more. */
gt_status gt_text_read_number(gt_context *ctx, gt_stream *s, gt_dtype type, void *element);

/* With as many digits as give the same value back. */
gt_status gt_text_write_number(gt_context *ctx, gt_stream *s, gt_dtype type, const void *element);

#endif
