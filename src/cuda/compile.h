/* Compiling kernels with NVRTC. Needs no GPU. */
#ifndef GT_CUDA_COMPILE_H
#define GT_CUDA_COMPILE_H

#include "core/context.h"

/* The files under kernels/, which are all that a kernel can include. */
extern const int gt_embedded_count;
extern const char *const gt_embedded_names[], *const gt_embedded_texts[];

/* Changes whenever one of those does. */
uint64_t gt_kernels_digest(void);

/* The oldest and newest compute capability that the loaded NVRTC compiles for. */
void gt_compiler_range(int *oldest, int *newest);

/* Compiles `source` for a card and instantiates the kernel that `expression` names. *out, which
 * the caller frees, holds the kernel's symbol, a zero, padding to a multiple of 16 bytes, and then
 * a cubin; or PTX if the card is newer than NVRTC. Goes through the disk cache. */
gt_status gt_compile(gt_context *ctx, int capability, const char *source, const char *expression,
                     char **out);

const char *gt_compiled_image(const char *compiled);

#endif
