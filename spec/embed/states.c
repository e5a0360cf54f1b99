/* A host's Lua states: opening, calling, threads and closing. */
#include <dirent.h>
#include <malloc.h>
#include <pthread.h>

#include "check.h"

static const char snapshot[] =
    "local function libraries()\n"
    "  local seen = {metatable = getmetatable(_G), searchers = #package.searchers}\n"
    "  for name in ('_G coroutine debug io math os package string table utf8'):gmatch('%S+') do\n"
    "    for key, value in pairs(_G[name]) do seen[name .. '.' .. key] = value end\n"
    "  end\n"
    "  for key, value in pairs(getmetatable('')) do seen[key] = value end\n"
    "  return seen\n"
    "end\n"
    "local before = libraries()\n"
    "return function()\n"
    "  local after, changed = libraries(), {}\n"
    "  for key in pairs(before) do after[key] = after[key] or false end\n"
    "  for key, value in pairs(after) do\n"
    "    if value ~= before[key] then changed[#changed + 1] = key end\n"
    "  end\n"
    "  table.sort(changed)\n"
    "  return table.concat(changed, ' ')\n"
    "end";

/* Fits y = 3x with a seed of its own, on the CPU and then on a Cuda device. */
static const char train[] =
    "local seed = ...\n"
    "require 'nn'; require 'optim'; require 'cunn'\n"
    "local sum = 0\n"
    "for _, class in ipairs{'torch.FloatTensor', 'torch.CudaTensor'} do\n"
    "  torch.manualSeed(seed)\n"
    "  local model, loss = nn.Linear(40, 40):type(class), nn.MSECriterion():type(class)\n"
    "  local x = torch.randn(64, 40):type(class)\n"
    "  local w, dw = model:getParameters()\n"
    "  for _ = 1, 30 do\n"
    "    optim.sgd(function()\n"
    "      dw:zero()\n"
    "      model:backward(x, loss:backward(model:forward(x), x * 3))\n"
    "      return 0, dw\n"
    "    end, w, {learningRate = 2})\n"
    "  end\n"
    "  sum = sum + model.weight:double():trace()\n"
    "end\n"
    "return sum";

static double trained(lua_State *L, int seed) {
    SUCCEEDS(luaL_loadstring(L, train));
    lua_pushinteger(L, seed);
    SUCCEEDS(lua_pcall(L, 1, 1, 0));
    double result = lua_tonumber(L, -1);
    lua_pop(L, 1);
    return result;
}

static void library(void) {
    lua_State *L = open_lua();
    RUN(snapshot);
    SUCCEEDS(gtrun_attach(L, on_gpu ? 0 : GTRUN_HOST_BACKED));
    trained(L, 1);
    RUN("require 'gt'; require 'cudnn'; require 'nngraph'\n"
        "torch.deserialize(torch.serialize(nn.Linear(2, 2))); tostring(torch.eye(2))");
    lua_call(L, 0, 1);
    const char *changed = lua_tostring(L, -1);
    check_at(__LINE__,
             strcmp(changed, "_G.cudnn _G.cutorch _G.graph _G.gt _G.nn _G.nngraph _G.optim "
                             "_G.torch package.cpath package.path") == 0,
             changed);
    RUN("paths = package.path .. package.cpath; assert(tostring(10 / 2) == '5.0')");
    SUCCEEDS(gtrun_attach(L, GTRUN_COMPAT));
    RUN("assert(tostring(10 / 2) == '5' and unpack and not include)");
    RUN("assert(paths == package.path .. package.cpath); paths = nil");
    SUCCEEDS(gtrun_attach(L, GTRUN_LAUNCHER));
    RUN("assert(include and paths.concat)");
    lua_close(L);
}

static void errors(void) {
    lua_State *L = luaL_newstate();
    FAILS(gtrun_attach(L, 0), "call luaL_openlibs first");
    luaL_openlibs(L);
    FAILS(gtrun_load(L, "a.t7"), "gtrun_attach in a host");
    FAILS(gtrun_wait(L), "gtrun_attach in a host");
    FAILS(gtrun_attach(L, 64), "64 is not a set of its options");
    FAILS(gtrun_attach_version(L, 0, GTRUN_API_VERSION + 1), "build it again");
    SUCCEEDS(gtrun_attach(L, 0));
    FAILS(gtrun_load(L, "/no/such.t7"), "/no/such.t7");
    FAILS(gtrun_load(L, NULL), "torch.load");
    FAILS(gtrun_call(L, 1, "forward", 0, 1), "method 'forward' at that index, got nil");
    FAILS(gtrun_call(L, 1, "forward", 2, 1), "cannot take 2 arguments");
    CHECK(lua_gettop(L) == 0);

    RUN("require 'nn'; return nn.Linear(3, 2), torch.ones(5)");
    FAILS(gtrun_call(L, 1, "forward", 1, 1), "nn.Linear(3 -> 2)");
    lua_pushnil(L);
    FAILS(gtrun_call(L, -1, "forward", 1, 1), "the index -1 is of an argument");
    FAILS(gtrun_call(L, 1, "froward", 0, 1), "'froward' at that index, got a nn.Linear");
    SUCCEEDS(gtrun_call(L, -1, "parameters", 0, LUA_MULTRET));
    CHECK(lua_gettop(L) == 3);
    RUN("return {throw = function() error({}) end}");
    FAILS(gtrun_call(L, -1, "throw", 0, 0), "table: ");

    RUN("io.output(io.tmpfile()); io.stderr = io.output()");
    FAILS(luaL_dostring(L, "torch.CmdLine():parse{'-wrong'}"), "unknown option -wrong");
    FAILS(luaL_dostring(L, "torch.CmdLine():parse{'-help'}"), "asks for help");
    FAILS(luaL_dostring(L, "require('xlua').OptionParser():parse{'-x'}"), "unknown option -x");

    lua_gc(L, LUA_GCCOLLECT);    /* Lua drops the finalisers that find no room to run */
    while (lua_checkstack(L, 1)) /* a host that forgets to pop */
        lua_pushnil(L);
    FAILS(gtrun_wait(L), "stack is full");
    lua_settop(L, 0);
    lua_close(L);
}

typedef struct {
    int seed;
    double result;
} job;

static void *work(void *data) {
    job *mine = data;
    lua_State *L = open_gtrun();
    mine->result = trained(L, mine->seed);
    lua_close(L);
    return NULL;
}

static void threads(void) {
    job together[] = {{1}, {2}}, alone[] = {{1}, {2}};
    pthread_t workers[2];
    for (int i = 0; i < 2; i++)
        CHECK(pthread_create(&workers[i], NULL, work, &together[i]) == 0);
    for (int i = 0; i < 2; i++)
        pthread_join(workers[i], NULL);
    for (int i = 0; i < 2; i++) {
        work(&alone[i]);
        double difference = together[i].result - alone[i].result;
        CHECK(alone[i].result > 150 && difference < 1e-3 && difference > -1e-3);
    }
    CHECK(alone[0].result != alone[1].result);
}

static int open_files(void) {
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (folder && readdir(folder))
        count++;
    CHECK(folder && closedir(folder) == 0);
    return count;
}

static void cycle(bool with_model) {
    int released = 0;
    float numbers[] = {1, 2, 3};
    lua_State *L = open_gtrun();
    SUCCEEDS(gtrun_wrap(
        L, &(gtrun_buffer){numbers, GT_F32, 0, 1, (int64_t[]){3}, NULL, count_release, &released}));
    SUCCEEDS(gtrun_call(L, 1, "sum", 0, 1));
    CHECK(lua_tonumber(L, -1) == 6);
    if (with_model) {
        trained(L, 1);
        RUN("queued = torch.CudaTensor(1000):fill(1):mul(2)");
    }
    lua_close(L);
    CHECK(released == 1);
}

/* Under ASan the heap reads as empty, and ASan's own check finds the leaks. */
static void cycles(void) {
    for (int i = 0; i < 20; i++)
        cycle(i % 5 == 0);
    int files = open_files();
    long long before = (long long)mallinfo2().uordblks;
    for (int i = 0; i < 1000; i++)
        cycle(!on_gpu && i % 200 == 0); /* a GPU's driver keeps heap of its own */
    long long growth = (long long)mallinfo2().uordblks - before;
    printf("the heap grew by %lld bytes\n", growth);
    fflush(stdout);
    CHECK(growth < 1000 && open_files() == files);
}

int main(int argc, char **argv) {
    return run_case(argc, argv,
                    (host_case[]){{"library", library},
                                  {"errors", errors},
                                  {"threads", threads},
                                  {"cycles", cycles},
                                  {0}});
}
