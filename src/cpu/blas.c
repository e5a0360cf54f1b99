/* Sharing OpenBLAS and OpenMP among the threads of a process, and with a child that it forks.
 *
 * OpenBLAS keeps one thread count for the whole process. A call that may use several threads sets
 * that to its caller's count, and frees the buffers of the threads beyond it, even if another call
 * is using them. So such calls take turns; each has all its threads, and they would gain little by
 * running at once. Calls on a single thread leave the count alone, and run side by side, up to the
 * number of buffers that the library was built with. */
#include "cpu/blas.h"

#include <cblas.h>
#include <omp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_SEATS = 512 };

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER; /* taken before a seat */

/* Each call in progress holds a seat. A thread goes back to the one that it had, in a cache line of
 * its own, so that many threads with tiny products do not fight over one counter. */
static struct { _Alignas(64) pthread_mutex_t lock; } seats[MOST_SEATS];
static int seat_count;
static _Thread_local int own_seat;

/* Present where OpenBLAS was built for many processors. */
void gotoblas_dynamic_init(void) __attribute__((weak));
void gotoblas_dynamic_quit(void) __attribute__((weak));

/* An OpenBLAS that is older than the processor falls back to SSE3, and runs several times slower.
 * This has it choose by instruction set instead. */
static void choose_kernels(void) {
#ifdef __x86_64__
    static const char variable[] = "OPENBLAS_CORETYPE";
    if (!gotoblas_dynamic_init || !gotoblas_dynamic_quit || getenv(variable) ||
        strcmp(openblas_get_corename(), "Prescott") != 0 || !__builtin_cpu_supports("avx2") ||
        !__builtin_cpu_supports("fma"))
        return;
    setenv(variable, __builtin_cpu_supports("avx512vl") ? "SkylakeX" : "Haswell", 1);
    gotoblas_dynamic_quit();
    gotoblas_dynamic_init();
    unsetenv(variable);
#endif
}

/* OpenBLAS has two buffers for each of its MAX_THREADS: one for its own thread, and one for a
 * caller. A few are left over for LAPACK's nested calls. A build that names no such limit has no
 * threads, and may have no locks either. */
static int count_seats(void) {
    enum { SPARE = 4 };
    const char *limit = strstr(openblas_get_config(), "MAX_THREADS=");
    long most = limit ? strtol(strchr(limit, '=') + 1, NULL, 10) : 1;
    most = most < MOST_SEATS ? most : MOST_SEATS;
    return (int)(most > 8L * SPARE ? most - SPARE : most > 1 ? most : 1);
}

/* Where all are taken, waits for one that moves on each time, so that the queues stay even. */
static void take_seat(void) {
    static atomic_uint waits;
    for (int tried = 0; tried < seat_count; tried++) {
        if (pthread_mutex_trylock(&seats[own_seat].lock) == 0)
            return;
        own_seat = (own_seat + 1) % seat_count;
    }
    own_seat = (int)(waits++ % (unsigned)seat_count);
    pthread_mutex_lock(&seats[own_seat].lock);
}

gt_blas_visit gt_blas_enter(bool large) {
    gt_blas_visit visit = {omp_get_max_threads()};
    visit.has_turn = large && visit.threads > 1 && !omp_in_parallel();
    if (visit.has_turn)
        pthread_mutex_lock(&turn);
    else
        omp_set_num_threads(1);
    take_seat();
    return visit;
}

void gt_blas_leave(gt_blas_visit visit) {
    pthread_mutex_unlock(&seats[own_seat].lock);
    if (visit.has_turn)
        pthread_mutex_unlock(&turn);
    omp_set_num_threads(visit.threads); /* OpenBLAS too lowers it, to MAX_THREADS */
}

/* A child has only the thread that forked. So no other may be inside OpenBLAS, holding its locks,
 * and this thread's team of OpenMP threads must go: the child would wait for it for ever. Parent
 * and child each start a new team when they next need one. */
static void before_fork(void) {
    pthread_mutex_lock(&turn);
    for (int i = 0; i < seat_count; i++)
        pthread_mutex_lock(&seats[i].lock);
    omp_pause_resource_all(omp_pause_soft);
}

static void after_fork(void) {
    for (int i = 0; i < seat_count; i++)
        pthread_mutex_unlock(&seats[i].lock);
    pthread_mutex_unlock(&turn);
}

void gt_blas_start(void) {
    choose_kernels();
    seat_count = count_seats();
    for (int i = 0; i < seat_count; i++)
        pthread_mutex_init(&seats[i].lock, NULL);
    pthread_atfork(before_fork, after_fork, after_fork);
}
