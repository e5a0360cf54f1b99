/* What the bindings of files share. */
#ifndef GT_BIND_FILE_H
#define GT_BIND_FILE_H

#include "bind/bind.h"
#include "io/values.h"

typedef struct {
    const char *mark;
    gt_stream stream;
    bool quiet;     /* the methods note a failure and do not raise it */
    gt_tensor view; /* of a tensor that has been read up to its storage */
} gtl_file;

typedef enum { GTL_OPEN, GTL_READABLE, GTL_WRITABLE } gtl_file_need;

/* The file that is the first argument. Anything that allocates in Lua may run a finaliser that
 * closes it, so check again afterwards. */
gtl_file *gtl_check_file(lua_State *L, const char *op, gtl_file_need need);

/* Raises the context's message after the op's name, unless the status is GT_OK. */
void gtl_check_io(lua_State *L, const char *op, gt_status status);

/* Adds the pieces of the .t7 format to the table on top of the stack (t7.c). */
void gtl_set_t7_functions(lua_State *L, gtl_state *state);

#endif
