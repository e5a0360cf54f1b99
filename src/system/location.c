/* Where gtrun's files are: beside the library in a build folder, and below it once installed. */
#include "system/location.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static gt_locations locations = {.lua_include = GT_LUA_INCLUDE};

static bool resolve(char out[PATH_MAX], const char *folder, const char *name) {
    char joined[2 * PATH_MAX];
    snprintf(joined, sizeof joined, "%s/%s", folder, name);
    if (realpath(joined, out))
        return true;
    snprintf(out, PATH_MAX, "%.*s", PATH_MAX - 1, joined);
    return false;
}

/* At load time, since the loader's name for the library may depend on the working directory. */
__attribute__((constructor)) static void find_locations(void) {
    Dl_info self;
    if (!dladdr(&locations, &self) || !realpath(self.dli_fname, locations.library))
        return;
    *strrchr(locations.library, '/') = '\0';
    char sign[PATH_MAX];
    bool installed = !resolve(sign, locations.library, "lua/gt");
    resolve(locations.home, locations.library, installed ? "gtrun" : ".");
    resolve(locations.include, locations.library, installed ? GT_LIBRARY_TO_INCLUDE : "include");
    resolve(locations.packages, locations.home, "lua");
    resolve(locations.modules, locations.home, "modules");
}

const gt_locations *gt_locate(void) { return &locations; }
