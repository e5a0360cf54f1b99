/* The CPU back end. */
#ifndef GT_CPU_CPU_H
#define GT_CPU_CPU_H

#include "core/context.h"

gt_device *gt_cpu_device(void);

/* A floating row of the element-wise table, on plain numbers. */
double gt_cpu_evaluate(gt_formula formula, const double *inputs, const gt_scalar *k);

/* Threads that the calling thread's ops and matrix products use. */
int gt_cpu_threads(void);
void gt_cpu_set_threads(int count);
int gt_cpu_cores(void);

#endif
