/* What the MPI and NCCL modules have in common. */
#ifndef GT_MODULES_MPI_COLLECTIVE_H
#define GT_MODULES_MPI_COLLECTIVE_H

#include <lauxlib.h>
#include <stdatomic.h>

#include "gtrun/gtrun.h"

/* Collectives that a rank has begun, and that have come to an end. */
typedef struct {
    _Atomic int64_t begun, ended;
    /* Any thread may ask why those in flight will never end. NULL if they may. May itself be NULL.
     */
    const char *(*failure)(void);
} gt_progress;

typedef enum { GT_ALL_REDUCE, GT_BROADCAST, GT_ALL_GATHER, GT_REDUCE_SCATTER } gt_collective_kind;
typedef enum { GT_RANKS_SUM, GT_RANKS_PROD, GT_RANKS_MIN, GT_RANKS_MAX, GT_RANKS_MEAN } gt_ranks_op;

/* All but reduceScatter work in place: allGather finds each rank's part in its place in `result`.
 */
typedef struct {
    gt_collective_kind kind;
    const gt_tensor *result, *source;
    int64_t count; /* elements; for allGather and reduceScatter, those of one rank's part */
    gt_ranks_op op;
    int root; /* from 0 */
} gt_collective;

static inline int gt_collective_element_bytes(const gt_collective *c) {
    static const int bytes[] = {
        [GT_U8] = 1,  [GT_I8] = 1,   [GT_I16] = 2, [GT_I32] = 4, [GT_I64] = 8,
        [GT_F16] = 2, [GT_BF16] = 2, [GT_F32] = 4, [GT_F64] = 8};
    return bytes[gtrun_type(c->result)];
}

/* Reads the arguments (kind, result, op or root, source), whose tensors must be on `device`. */
static inline gt_collective gt_collective_check(lua_State *L, int ranks, int device) {
    static const char *const kinds[] = {"allReduce", "broadcast", "allGather", "reduceScatter", 0};
    static const char *const ops[] = {"sum", "prod", "min", "max", "mean", 0};
    gt_collective c = {.kind = (gt_collective_kind)luaL_checkoption(L, 1, NULL, kinds)};
    c.result = gtrun_to_tensor(L, 2);
    c.source = c.kind == GT_REDUCE_SCATTER ? gtrun_to_tensor(L, 4) : c.result;
    for (int i = 2; i <= 4; i += 2) {
        const gt_tensor *t = i == 2 ? c.result : c.source;
        luaL_argexpected(L, t && gtrun_is_contiguous(t) && gtrun_device(t) == device, i,
                         "a contiguous tensor on the rank's device");
    }
    c.count = gtrun_count(c.result) / (c.kind == GT_ALL_GATHER ? ranks : 1);
    if (c.kind == GT_REDUCE_SCATTER)
        luaL_argexpected(L,
                         gtrun_type(c.source) == gtrun_type(c.result) &&
                             gtrun_count(c.source) == c.count * ranks,
                         4, "a part for each rank");
    if (c.kind == GT_BROADCAST) {
        lua_Integer root = luaL_checkinteger(L, 3);
        luaL_argexpected(L, root >= 1 && root <= ranks, 3, "a rank");
        c.root = (int)root - 1;
    } else if (c.kind != GT_ALL_GATHER) {
        c.op = (gt_ranks_op)luaL_checkoption(L, 3, NULL, ops);
    }
    return c;
}

#endif
