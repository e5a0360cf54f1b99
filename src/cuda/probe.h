/* All that discovery learns from the driver, behind a table of functions, so that a spec can put
 * an old, busy, full or absent card in its place. Results are cudaError_t values. */
#ifndef GT_CUDA_PROBE_H
#define GT_CUDA_PROBE_H

#include <stdbool.h>
#include <stdint.h>

typedef enum { GT_MODE_SHARED, GT_MODE_EXCLUSIVE, GT_MODE_PROHIBITED } gt_compute_mode;

typedef struct {
    char name[256], uuid[48], pci_address[32];
    int capability; /* 90 for 9.0 */
    gt_compute_mode mode;
    int64_t memory;
    int multiprocessors, shared_bytes; /* the most shared memory that a block may ask for */
} gt_card;

typedef struct {
    int (*driver_version)(void); /* 13000 for CUDA 13.0; 0 if there is no driver */
    int (*count)(int *count);
    int (*card)(int ordinal, gt_card *out);
    /* The only call that touches a card. `extra` asks for a context other than the primary one. */
    int (*open)(int ordinal, bool extra, void **context);
} gt_probe;

extern gt_probe gt_cuda_probe;

#endif
