/* gtrun.native.nccl: collectives on Cuda tensors, for lua/gt/dist to build on.
 *
 * They run on a stream of their own, after the work queued so far and beside what follows. The
 * communicator lasts as long as the process, like MPI's: destroying it would make a rank that has
 * failed wait for the others. */
#include <nccl.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "modules/mpi/collective.h"

static struct {
    ncclComm_t comm;
    cudaStream_t stream;
    cudaEvent_t ready, finished;
    int rank, size, device; /* the rank from 0 */
    atomic_bool running;
} group;

/* An error of the network or of a peer comes only to whoever asks; the collective just never ends.
 */
static const char *failure(void) {
    static _Thread_local char text[600];
    ncclResult_t result = ncclSuccess;
    if (!group.running || ncclCommGetAsyncError(group.comm, &result) != ncclSuccess ||
        result == ncclSuccess || result == ncclInProgress)
        return NULL;
    (void)snprintf(text, sizeof text, "NCCL failed: %s. %s (NCCL_DEBUG=WARN says more)",
                   ncclGetErrorString(result), ncclGetLastError(group.comm));
    return text;
}

static gt_progress progress = {.failure = failure};

static void check_cuda(lua_State *L, cudaError_t error) {
    if (error != cudaSuccess)
        luaL_error(L, "CUDA failed in a collective: %s", cudaGetErrorString(error));
}

static void check_nccl(lua_State *L, ncclResult_t result) {
    if (result != ncclSuccess)
        luaL_error(L, "NCCL failed: %s. %s (NCCL_DEBUG=WARN says more)", ncclGetErrorString(result),
                   ncclGetLastError(group.comm));
}

/* -> the bytes by which the ranks find each other */
static int l_new_id(lua_State *L) {
    ncclUniqueId id;
    check_nccl(L, ncclGetUniqueId(&id));
    lua_pushlstring(L, (const char *)&id, sizeof id);
    return 1;
}

/* (id, rank, size, a tensor on the rank's GPU) */
static int l_init(lua_State *L) {
    static atomic_flag taken = ATOMIC_FLAG_INIT;
    ncclUniqueId id;
    size_t bytes;
    const char *text = luaL_checklstring(L, 1, &bytes);
    luaL_argexpected(L, bytes == sizeof id, 1, "an id");
    memcpy(&id, text, sizeof id);
    int rank = (int)luaL_checkinteger(L, 2) - 1, size = (int)luaL_checkinteger(L, 3);
    const gt_tensor *place = gtrun_check_tensor(L, 4, GT_F32, 1);
    luaL_argexpected(L, gtrun_stream(L, place), 4, "a tensor on a GPU");
    if (atomic_flag_test_and_set(&taken))
        return luaL_error(L, "NCCL has already been started in this process");
    int least, greatest;
    check_cuda(L, cudaDeviceGetStreamPriorityRange(&least, &greatest));
    check_cuda(L, cudaStreamCreateWithPriority(&group.stream, cudaStreamNonBlocking, greatest));
    check_cuda(L, cudaEventCreateWithFlags(&group.ready, cudaEventDisableTiming));
    check_cuda(L, cudaEventCreateWithFlags(&group.finished, cudaEventDisableTiming));
    progress.begun++;
    ncclResult_t result = ncclCommInitRank(&group.comm, size, id, rank);
    progress.ended++;
    check_nccl(L, result);
    group.rank = rank;
    group.size = size;
    group.device = gtrun_device(place);
    group.running = true;
    return 0;
}

static ncclResult_t launch(const gt_collective *c, char *result, const char *source) {
    static const ncclRedOp_t ops[] = {ncclSum, ncclProd, ncclMin, ncclMax, ncclAvg};
    static const ncclDataType_t types[] = {
        [GT_U8] = ncclUint8,    [GT_I8] = ncclInt8,     [GT_I32] = ncclInt32,
        [GT_I64] = ncclInt64,   [GT_F16] = ncclFloat16, [GT_BF16] = ncclBfloat16,
        [GT_F32] = ncclFloat32, [GT_F64] = ncclFloat64};
    ncclDataType_t type = types[gtrun_type(c->result)];
    size_t count = (size_t)c->count, bytes = count * (size_t)gt_collective_element_bytes(c);
    switch (c->kind) {
    case GT_ALL_REDUCE:
        return ncclAllReduce(result, result, count, type, ops[c->op], group.comm, group.stream);
    case GT_REDUCE_SCATTER:
        return ncclReduceScatter(source, result, count, type, ops[c->op], group.comm, group.stream);
    case GT_BROADCAST:
        return ncclBroadcast(result, result, bytes, ncclUint8, c->root, group.comm, group.stream);
    default:
        return ncclAllGather(result + (size_t)group.rank * bytes, result, bytes, ncclUint8,
                             group.comm, group.stream);
    }
}

static void note_end(void *unused) {
    (void)unused;
    progress.ended++;
}

/* (kind, result, op or root, source). Until `join`, the caller keeps the tensors and leaves their
 * elements alone, which is what keeps the borrowed addresses good. */
static int l_start(lua_State *L) {
    if (!group.size)
        return luaL_error(L, "NCCL is not running");
    gt_collective c = gt_collective_check(L, group.size, group.device);
    luaL_argexpected(
        L, gtrun_type(c.result) != GT_I16 || c.kind == GT_BROADCAST || c.kind == GT_ALL_GATHER, 2,
        "a type that NCCL reduces");
    char *result = gtrun_data(L, c.result), *source = gtrun_data(L, c.source);
    check_cuda(L, cudaEventRecord(group.ready, gtrun_stream(L, c.result)));
    check_cuda(L, cudaStreamWaitEvent(group.stream, group.ready, 0));
    progress.begun++;
    ncclResult_t launched = launch(&c, result, source);
    progress.ended += launched != ncclSuccess;
    check_nccl(L, launched);
    check_cuda(L, cudaEventRecord(group.finished, group.stream));
    check_cuda(L, cudaLaunchHostFunc(group.stream, note_end, NULL));
    return 0;
}

/* (a tensor on the rank's GPU): work launched from now on follows the collectives started so far.
 * The host does not wait. */
static int l_join(lua_State *L) {
    const gt_tensor *t = gtrun_to_tensor(L, 1);
    luaL_argexpected(L, t && group.size && gtrun_device(t) == group.device, 1,
                     "a tensor on the rank's GPU");
    check_cuda(L, cudaStreamWaitEvent(gtrun_stream(L, t), group.finished, 0));
    return 0;
}

int luaopen_gtrun_native_nccl(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"new_id", l_new_id}, {"init", l_init}, {"start", l_start}, {"join", l_join}, {0},
    };
    gtrun_open(L);
    luaL_newlib(L, functions);
    lua_pushlightuserdata(L, &progress);
    lua_setfield(L, -2, "progress");
    return 1;
}
