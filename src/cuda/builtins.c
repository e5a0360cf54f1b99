/* NVRTC opens its library of built-in functions by name, when it first compiles. In CUDA 13's wheel
 * it has no search path that leads there. This back end's path does, and the loader gives NVRTC a
 * library of that name which is already open. */
#include <dlfcn.h>
#include <nvrtc.h>
#include <stdio.h>

/* At load time, since cuDNN compiles with NVRTC too. If this fails, NVRTC names what it lacks. */
__attribute__((constructor)) static void open_builtins(void) {
    int major = 0, minor = 0;
    char name[64];
    if (nvrtcVersion(&major, &minor) != NVRTC_SUCCESS)
        return;
    snprintf(name, sizeof name, "libnvrtc-builtins.so.%d.%d", major, minor);
    /* Never closed, as the back end is not. */
    (void)dlopen(name, RTLD_LAZY);
}
