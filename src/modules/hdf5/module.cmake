find_package(HDF5 QUIET COMPONENTS C)
if(HDF5_FOUND)
  gt_add_module(hdf5 ${HDF5_C_LIBRARIES} Threads::Threads)
  target_include_directories(module_hdf5 SYSTEM PRIVATE ${HDF5_C_INCLUDE_DIRS})
  # libhdf5 registers handlers for the end of each thread, so it must outlive any one Lua state.
  target_link_options(module_hdf5 PRIVATE -Wl,-z,nodelete)
else()
  gt_skip_module(hdf5 libhdf5-dev)
endif()
