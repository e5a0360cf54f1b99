/* Runs an OpenMP region that asks for one thread as a plain call.
 *
 * GCC turns a region whose `if` is false into a request for one thread. libgomp still builds a
 * team for it, with an allocation and a system call, which takes longer than a small op does. The
 * linker's --wrap sends the library's regions here first; "The libgomp ABI", in libgomp's manual,
 * describes the call. So every loop needs only its `if`, and no second copy for small tensors. */
#include <omp.h>

typedef void region_starter(void (*body)(void *), void *data, unsigned threads, unsigned flags);

/* Weak, because Clang starts its regions in another way, and its runtime need not have this. */
__attribute__((weak)) region_starter start_team __asm__("__real_GOMP_parallel");
region_starter gt_cpu_start_region __asm__("__wrap_GOMP_parallel");

void gt_cpu_start_region(void (*body)(void *), void *data, unsigned threads, unsigned flags) {
    /* A loop takes its share by the innermost team's size, so inside a team it needs its own. */
    if (threads == 1 && omp_get_num_threads() == 1)
        body(data);
    else
        start_team(body, data, threads, flags);
}
