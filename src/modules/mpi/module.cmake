find_package(MPI 3.0 QUIET COMPONENTS C)
if(MPI_C_FOUND)
  gt_add_module(mpi MPI::MPI_C Threads::Threads)
  # Its thread and its exit handler outlive the Lua state.
  target_link_options(module_mpi PRIVATE -Wl,-z,nodelete)
else()
  gt_skip_module(mpi libopenmpi-dev)
endif()
