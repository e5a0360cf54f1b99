/* The driver through which libhdf5 reads and writes files, so that a change is whole or absent. */
#ifndef GT_HDF5_DRIVER_H
#define GT_HDF5_DRIVER_H

#include <hdf5.h>

/* File access properties that choose the driver. The caller closes them. */
hid_t gt_hdf5_access(void);

/* Makes what the library has flushed part of the file. Gives 0, or the errno of the first failure
 * since the last commit; the file is then as after gt_hdf5_roll_back. */
int gt_hdf5_commit(hid_t file);

/* Leaves the file as it was at the last commit. Its handles are good only for closing. */
void gt_hdf5_roll_back(hid_t file);

#endif
