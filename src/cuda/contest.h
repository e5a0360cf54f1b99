/* Timing a convolution kernel of our own against the library's, when a shape is first met.
 *
 * Ours save passes over memory, and the library's multiply faster; a convolution in phases
 * (phases.h) trades the other way. Which counts for more depends on
 * the shape and the card. A step that has been planned for our kernel always runs on it; if it
 * loses, later plans do without. Verdicts are kept on disk, like the library's plans. */
#ifndef GT_CUDA_CONTEST_H
#define GT_CUDA_CONTEST_H

#include "cuda/kernel.h"

/* What our kernel is entered for. A step is entered for the first of these that it has, and if it
 * loses, comes back with the next. */
typedef enum { GT_FOR_PROLOGUE, GT_FOR_EPILOGUE, GT_FOR_ITSELF } gt_entry;

/* Never so while tuning is off, or for a lane that is no GPU's. */
bool gt_contest_is_lost(gt_lane *lane, const gt_task *convolution, gt_entry entry);

/* Holds the step's contest if that is due. `library` launches a convolution alone, and fails if it
 * cannot. Both launchers get scratch memory for all that they write. */
void gt_contest_hold(gt_cuda_lane *lane, const gt_step *step, gt_launcher *own,
                     gt_launcher *library);

#endif
