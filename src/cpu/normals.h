/* Normal numbers from the generator's words, many at once. `count` is even, and at most GT_CHUNK.
 */
#ifndef GT_CPU_NORMALS_H
#define GT_CPU_NORMALS_H

#include <stdint.h>

/* Exactly the numbers that gt_generator_draw makes of the same words. */
void gt_exact_normals(double *out, const uint32_t *words, int count, double mean, double deviation);

/* Faster: numbers that round to the same floats as those do. */
void gt_float_normals(double *out, const uint32_t *words, int count, double mean, double deviation);

#endif
