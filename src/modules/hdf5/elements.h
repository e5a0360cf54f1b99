/* HDF5's element types against gtrun's. */
#ifndef GT_HDF5_ELEMENTS_H
#define GT_HDF5_ELEMENTS_H

#include <gtrun/types.h>
#include <hdf5.h>
#include <stdbool.h>

/* The type of a tensor's elements in memory, which the caller closes. */
hid_t gt_hdf5_memory_type(gt_dtype type);

/* The narrowest tensor that holds a dataset's elements, as in torch.<kind>Tensor. If there is none,
 * `numeric` becomes false and the text says what they are. */
const char *gt_hdf5_kind(hid_t stored, bool *numeric);

#endif
