/* A host's process over time: its heap under either collector, and the children that it forks. */
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

static void views(void) {
    static const char *const settings[] = {"collectgarbage('incremental')",
                                           "collectgarbage('incremental', 1000)",
                                           "collectgarbage('generational')"};
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++) {
        lua_State *L = open_gtrun();
        RUN(settings[i]);
        /* Views that live for a while, which a generational collector takes for old. */
        RUN("local matrix, recent, peak = require('torch').ones(100, 10), {}, 0 "
            "for i = 1, 200000 do "
            "  recent[i % 2000 + 1] = i % 4 == 0 and matrix:size() or matrix[i % 100 + 1] "
            "  peak = math.max(peak, collectgarbage('count')) "
            "end "
            "assert(peak < 14 * 1024, peak)");
        lua_close(L);
    }
}

static void forking(void) {
    static const char work[] = "local x = require('torch').ones(300, 300) "
                               "assert((x * x):add(1):sum() == 301 * 300 * 300)";
    lua_State *L = open_gtrun();
    RUN("require('torch').setnumthreads(3) pool = require('threads').Threads(1)");
    for (int round = 0; round < 2; round++) {
        RUN(work);
        pid_t child = fork();
        if (child == 0) {
            alarm(60);
            RUN(work);
            RUN("pool:addjob(function() end)");
            FAILS(luaL_dostring(L, "pool:synchronize()"), "forked");
            _exit(0);
        }
        int status;
        CHECK(waitpid(child, &status, 0) == child && status == 0);
    }
    RUN("pool:addjob(function() end) pool:terminate()");
    lua_close(L);
}

int main(int argc, char **argv) {
    return run_case(argc, argv, (host_case[]){{"views", views}, {"forking", forking}, {0}});
}
