/* gtrun.native.mpi: collectives on CPU tensors, for lua/gt/dist to build on. */
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "modules/mpi/job.h"

static const char request_class[] = "gt.dist.Request";

static void check_running(lua_State *L) {
    if (gt_job.phase != GT_JOB_RUNNING)
        luaL_error(L, "MPI is not running");
}

static void set_integer(lua_State *L, const char *key, lua_Integer value) {
    lua_pushinteger(L, value);
    lua_setfield(L, -2, key);
}

/* (timeout) -> where this process stands, with ranks from 1; or nil and the reason */
static int l_init(lua_State *L) {
    const char *problem = gt_job_start(luaL_checknumber(L, 1));
    if (problem) {
        lua_pushnil(L);
        lua_pushstring(L, problem);
        return 2;
    }
    char machine[HOST_NAME_MAX + 1] = "";
    gethostname(machine, sizeof machine - 1);
    lua_newtable(L);
    set_integer(L, "rank", gt_job.rank + 1);
    set_integer(L, "size", gt_job.size);
    set_integer(L, "localRank", gt_job.local_rank + 1);
    set_integer(L, "localSize", gt_job.local_size);
    set_integer(L, "sharers", gt_job.sharers);
    lua_pushstring(L, machine);
    lua_setfield(L, -2, "machine");
    return 1;
}

/* (call, up to 16 bytes) -> true and each rank's bytes, or false and each rank's call */
static int l_meet(lua_State *L) {
    check_running(L);
    gt_greeting own = {0};
    size_t bytes;
    const char *value = luaL_optlstring(L, 2, "", &bytes);
    luaL_argcheck(L, bytes <= sizeof own.value, 2, "too long");
    snprintf(own.call, sizeof own.call, "%s", luaL_checkstring(L, 1));
    memcpy(own.value, value, bytes);
    bool agreed = gt_job_meet(&own) < 0;
    lua_pushboolean(L, agreed);
    lua_createtable(L, gt_job.size, 0);
    for (int rank = 0; rank < gt_job.size; rank++) {
        const gt_greeting *theirs = &gt_job.greetings[rank];
        lua_pushlstring(L, agreed ? theirs->value : theirs->call,
                        agreed ? sizeof theirs->value : strlen(theirs->call));
        lua_rawseti(L, -2, rank + 1);
    }
    return 2;
}

/* MPI has no 16-bit floats, and Open MPI's sums of narrow integers do not wrap. */
static MPI_Datatype type_of(lua_State *L, const gt_collective *c) {
    switch (gtrun_type(c->result)) {
    case GT_I32:
        return MPI_INT32_T;
    case GT_I64:
        return MPI_INT64_T;
    case GT_F32:
        return MPI_FLOAT;
    case GT_F64:
        return MPI_DOUBLE;
    default:
        luaL_argexpected(L, c->kind == GT_BROADCAST || c->kind == GT_ALL_GATHER, 2,
                         "elements of 32 bits or more");
        return gt_collective_element_bytes(c) == 1 ? MPI_UINT8_T : MPI_UINT16_T;
    }
}

/* (kind, result, op or root, source) -> a request, which holds the tensors until it is waited for
 */
static int l_start(lua_State *L) {
    check_running(L);
    lua_settop(L, 4);
    gt_collective c = gt_collective_check(L, gt_job.size, 0);
    if (c.op == GT_RANKS_MEAN)
        return luaL_argerror(L, 3, "MPI has no mean");
    luaL_argcheck(L, c.count <= INT_MAX, 2, "too many elements");
    MPI_Op op = (MPI_Op[]){MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX}[c.op];
    MPI_Datatype type = type_of(L, &c);
    void *result = gtrun_keep_data(L, c.result), *source = gtrun_keep_data(L, c.source);
    MPI_Request *request = lua_newuserdatauv(L, sizeof(MPI_Request), 2);
    *request = MPI_REQUEST_NULL;
    luaL_setmetatable(L, request_class);
    for (int i = 1; i <= 2; i++) {
        lua_pushvalue(L, 2 * i);
        lua_setiuservalue(L, -2, i);
    }
    int count = (int)c.count;
    pthread_mutex_lock(&gt_job.lock);
    if (c.kind == GT_ALL_REDUCE)
        MPI_Iallreduce(MPI_IN_PLACE, result, count, type, op, gt_job.data, request);
    else if (c.kind == GT_BROADCAST)
        MPI_Ibcast(result, count, type, c.root, gt_job.data, request);
    else if (c.kind == GT_ALL_GATHER)
        MPI_Iallgather(MPI_IN_PLACE, 0, type, result, count, type, gt_job.data, request);
    else
        MPI_Ireduce_scatter_block(source, result, count, type, op, gt_job.data, request);
    gt_job.host.begun++;
    pthread_mutex_unlock(&gt_job.lock);
    gt_watchdog_wake();
    return 1;
}

static int l_wait(lua_State *L) {
    MPI_Request *request = luaL_checkudata(L, 1, request_class);
    if (*request == MPI_REQUEST_NULL)
        return 0;
    check_running(L);
    gt_job_wait(request, false);
    return 0;
}

/* (text): ends the job, saying that this rank did what the text says */
static int l_abort(lua_State *L) {
    const char *text = luaL_checkstring(L, 1);
    check_running(L);
    fflush(NULL);
    pthread_mutex_lock(&gt_job.lock);
    gt_job_abort(1, "rank %d of %d %s", gt_job.rank + 1, gt_job.size, text);
}

/* MPI cannot take a collective back, and its memory is about to be freed. */
static int l_collect_request(lua_State *L) {
    MPI_Request *request = luaL_checkudata(L, 1, request_class);
    if (*request == MPI_REQUEST_NULL)
        return 0;
    lua_settop(L, 0);
    lua_pushliteral(L, "left in the middle of a collective");
    return l_abort(L);
}

/* (the `progress` of gtrun.native.nccl): its collectives get the same timeout */
static int l_watch(lua_State *L) {
    luaL_checktype(L, 1, LUA_TLIGHTUSERDATA);
    gt_job.device = lua_touserdata(L, 1);
    return 0;
}

int luaopen_gtrun_native_mpi(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"init", l_init},
        {"meet", l_meet},
        {"start", l_start},
        {"wait", l_wait},
        {"abort", l_abort},
        {"watch", l_watch},
        {0},
    };
    gtrun_open(L);
    luaL_newmetatable(L, request_class);
    lua_pushcfunction(L, l_collect_request);
    lua_setfield(L, -2, "__gc");
    luaL_newlib(L, functions);
    return 1;
}
