/* Keeps a module's kernels in order with gtrun's.
 *
 * A module launches on CUDA's default stream, whether it asks THC for a stream or names none.
 * gtrun's streams do not wait for that one by themselves, so an event joins them wherever control
 * passes from one side to the other. The host never waits. */
#include <dlfcn.h>

#include "th.h"

/* The little that this needs of CUDA's driver, which gtrun has loaded if there is a GPU. A failure
 * stays with the context, and the next op reports it. */
static struct {
    int (*current)(void **context);
    int (*push)(void *context);
    int (*pop)(void **context);
    int (*create)(void **event, unsigned flags);
    int (*record)(void *event, void *stream);
    int (*wait)(void *stream, void *event, unsigned flags);
    int (*destroy)(void *event);
} driver;

enum { UNTIMED_EVENT = 2 };
#define DEFAULT_STREAM NULL

static void load_driver(void) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    *(void **)&driver.current = dlsym(library, "cuCtxGetCurrent");
    *(void **)&driver.push = dlsym(library, "cuCtxPushCurrent_v2");
    *(void **)&driver.pop = dlsym(library, "cuCtxPopCurrent_v2");
    *(void **)&driver.create = dlsym(library, "cuEventCreate");
    *(void **)&driver.record = dlsym(library, "cuEventRecord");
    *(void **)&driver.wait = dlsym(library, "cuStreamWaitEvent");
    *(void **)&driver.destroy = dlsym(library, "cuEventDestroy_v2");
}

void th_share_device(lua_State *L, const gt_tensor *t) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    THCState *state = th_state(L);
    struct th_device device = {.number = gtrun_device(t)};
    if (device.number == 0 || state->calls == 0)
        return;
    device.stream = gtrun_stream(L, t);
    if (device.stream) {
        pthread_once(&once, load_driver);
        driver.current(&device.context);
    }
    int i = 0;
    while (i < state->device_count && state->devices[i].number != device.number)
        i++;
    if (i == TH_MAX_DEVICES)
        THError("a C module can use at most %d devices in one call", TH_MAX_DEVICES);
    state->devices[i] = device;
    state->device_count = THMax(state->device_count, i + 1);
}

static void join(const THCState *state, bool foreign_first) {
    for (int i = 0; i < state->device_count; i++) {
        void *ours = state->devices[i].stream, *context = state->devices[i].context, *event;
        if (!ours)
            continue;
        driver.push(context);
        if (driver.create(&event, UNTIMED_EVENT) == 0) {
            driver.record(event, foreign_first ? DEFAULT_STREAM : ours);
            driver.wait(foreign_first ? ours : DEFAULT_STREAM, event, 0);
            driver.destroy(event);
        }
        driver.pop(&context);
    }
}

void th_give_devices(THCState *state) { join(state, false); }
void th_take_devices(THCState *state) { join(state, true); }

static void share_current_device(lua_State *L, void *unused) {
    (void)unused;
    th_push_torch(L, "CudaByteTensor");
    lua_pushinteger(L, 1);
    lua_call(L, 1, 1);
    th_share_device(L, gtrun_to_tensor(L, -1));
}

void th_prepare_launch(void) {
    if (!th_running)
        return;
    THCState *state = th_running->state;
    if (state->device_count == 0)
        th_in_lua(state, share_current_device, NULL);
    if (!state->devices[0].stream)
        THError("this module's CUDA kernels need a GPU; --device host cannot run them");
}
