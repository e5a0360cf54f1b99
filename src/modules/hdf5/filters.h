/* The filters that compress a dataset's chunks. */
#ifndef GT_HDF5_FILTERS_H
#define GT_HDF5_FILTERS_H

#include <hdf5.h>
#include <stdbool.h>

/* Lets the library read LZF, which h5py writes and libhdf5 lacks, unless a plugin does already. */
void gt_hdf5_add_lzf(void);

/* Whether a dataset with these creation properties needs a filter that is not installed. If so, the
 * text names it. */
bool gt_hdf5_lacks_filter(hid_t properties, char *text, size_t room);

#endif
