/* The CPU back end, which also backs Cuda devices under --device host. */
#ifndef GT_CPU_CPU_H
#define GT_CPU_CPU_H

#include "core/context.h"

/* The CPU for 0, otherwise that host-backed device. */
gt_device *gt_host_device(int index);

/* A floating row of the element-wise table, on plain numbers. */
double gt_cpu_evaluate(gt_formula formula, const double *inputs, const gt_scalar *k);

/* Threads that the calling thread's ops and matrix products use. */
int gt_cpu_threads(void);
void gt_cpu_set_threads(int count);
int gt_cpu_cores(void);

#endif
