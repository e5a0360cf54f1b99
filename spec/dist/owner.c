/* Stands in for a host that starts and ends MPI itself, and for an NCCL whose network has failed.
 */
#include <mpi.h>

#include "modules/mpi/collective.h"

int start_mpi(lua_State *L) {
    int threading;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &threading);
    lua_pushboolean(L, threading == MPI_THREAD_MULTIPLE);
    return 1;
}

int end_mpi(lua_State *L) {
    lua_pushboolean(L, MPI_Finalize() == MPI_SUCCESS);
    return 1;
}

static const char *failure(void) { return "the cable is out"; }

int failed_progress(lua_State *L) {
    static gt_progress progress = {.begun = 1, .failure = failure};
    lua_pushlightuserdata(L, &progress);
    return 1;
}
