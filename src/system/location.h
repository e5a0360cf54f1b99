/* Where gtrun's files are. All is found from the library's own place, so that a tree can move. */
#ifndef GT_SYSTEM_LOCATION_H
#define GT_SYSTEM_LOCATION_H

#include <limits.h>

/* Absolute folders, which need not exist. */
typedef struct {
    char library[PATH_MAX];  /* holds libgtrun */
    char home[PATH_MAX];     /* holds the CUDA back end */
    char packages[PATH_MAX]; /* the Lua packages */
    char modules[PATH_MAX];  /* the bundled C modules */
    char include[PATH_MAX];  /* holds gtrun/gtrun.h */
    const char *lua_include; /* held lua.h when gtrun was built */
} gt_locations;

const gt_locations *gt_locate(void);

#endif
