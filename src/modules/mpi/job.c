/* A rank's start, its waits, and its end. */
#include "modules/mpi/job.h"

#include <sched.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

gt_job_state gt_job = {.lock = PTHREAD_MUTEX_INITIALIZER};

static pid_t process;
static bool owns_mpi; /* false if a host program started MPI, and so will end it */

double gt_job_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void gt_job_sleep(double seconds) { usleep((useconds_t)(1e6 * seconds)); }

void gt_job_abort(int status, const char *format, ...) {
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    dprintf(STDERR_FILENO, "gtrun: %s; ending the job\n", text);
    if (gt_job.phase != GT_JOB_STARTING) {
        gt_watchdog_announce_verdict();
        MPI_Abort(MPI_COMM_WORLD, status);
    }
    _exit(status);
}

void gt_job_wait(MPI_Request *request, bool idle) {
    double start = gt_job_now();
    gt_job.waiting = true;
    for (int done = 0; !done;) {
        pthread_mutex_lock(&gt_job.lock);
        MPI_Test(request, &done, MPI_STATUS_IGNORE);
        pthread_mutex_unlock(&gt_job.lock);
        if (!done && gt_job_now() - start > (idle ? 0.01 : 10))
            gt_job_sleep(1e-4);
        else if (!done)
            sched_yield();
    }
    gt_job.waiting = false;
    gt_job.host.ended++;
}

int gt_job_meet(const gt_greeting *own) {
    MPI_Request request;
    pthread_mutex_lock(&gt_job.lock);
    MPI_Iallgather(own, sizeof *own, MPI_BYTE, gt_job.greetings, sizeof *own, MPI_BYTE,
                   gt_job.meetings, &request);
    gt_job.host.begun++;
    pthread_mutex_unlock(&gt_job.lock);
    gt_job_wait(&request, true);
    for (int rank = 0; rank < gt_job.size; rank++)
        if (strcmp(gt_job.greetings[rank].call, own->call) != 0)
            return rank;
    return -1;
}

/* The end of the script is a collective too, so that a rank which leaves early is noticed. */
static void at_exit(int status, void *unused) {
    (void)unused;
    int finalized = 0;
    MPI_Finalized(&finalized);
    if (getpid() != process || finalized)
        return;
    fflush(NULL);
    int rank = gt_job.rank + 1;
    if (gt_job.size > 1 && (status != 0 || gt_job.host.begun != gt_job.host.ended)) {
        pthread_mutex_lock(&gt_job.lock);
        gt_job_abort(status ? status : 1, "rank %d of %d %s with status %d", rank, gt_job.size,
                     status ? "failed" : "left in the middle of a collective", status);
    }
    gt_job.phase = GT_JOB_ENDING;
    int other = gt_job_meet(&(gt_greeting){"the end of its script"});
    pthread_mutex_lock(&gt_job.lock);
    if (other >= 0)
        gt_job_abort(1, "rank %d is at the end of its script, while rank %d is at %s", rank,
                     other + 1, gt_job.greetings[other].call);
    gt_job.phase = GT_JOB_OVER;
    pthread_mutex_unlock(&gt_job.lock);
    if (owns_mpi)
        MPI_Finalize();
}

/* MPI_Finalize calls this first. A host that owns MPI may call that at any time, and the watching
 * thread must have made its last call by then. */
static int on_finalize(MPI_Comm self, int key, void *value, void *extra) {
    (void)self, (void)key, (void)value, (void)extra;
    pthread_mutex_lock(&gt_job.lock);
    gt_job.phase = GT_JOB_OVER;
    pthread_mutex_unlock(&gt_job.lock);
    return MPI_SUCCESS;
}

static void await_finalize(void) {
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_finalize, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    MPI_Comm_free_keyval(&key);
}

/* A job has the cores that its launcher or its cpuset allow it, which may be few of the machine's.
 * Gives the most ranks that may run on any one core of this rank's. */
static int count_sharers(MPI_Comm machine) {
    cpu_set_t allowed;
    bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
    int users[CPU_SETSIZE], most = 1;
    for (int core = 0; core < CPU_SETSIZE; core++)
        users[core] = !known || CPU_ISSET(core, &allowed);
    MPI_Allreduce(MPI_IN_PLACE, users, CPU_SETSIZE, MPI_INT, MPI_SUM, machine);
    for (int core = 0; core < CPU_SETSIZE; core++)
        if ((!known || CPU_ISSET(core, &allowed)) && users[core] > most)
            most = users[core];
    return most;
}

static void find_places(void) {
    MPI_Comm machine;
    MPI_Comm_rank(MPI_COMM_WORLD, &gt_job.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &gt_job.size);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &gt_job.local_rank);
    MPI_Comm_size(machine, &gt_job.local_size);
    gt_job.sharers = count_sharers(machine);
    MPI_Comm_free(&machine);
    MPI_Comm_dup(MPI_COMM_WORLD, &gt_job.data);
    MPI_Comm_dup(MPI_COMM_WORLD, &gt_job.meetings);
    MPI_Comm_dup(MPI_COMM_WORLD, &gt_job.roll);
}

const char *gt_job_start(double timeout) {
    static atomic_flag taken = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&taken))
        return "another Lua state of this process has already joined the job";
    int started, threading = MPI_THREAD_SINGLE;
    MPI_Initialized(&started);
    owns_mpi = !started;
    if (started && (MPI_Query_thread(&threading), threading < MPI_THREAD_MULTIPLE))
        return "a program that starts MPI itself must ask for MPI_THREAD_MULTIPLE";
    process = getpid();
    gt_job.timeout = timeout;
    gt_job.phase = GT_JOB_STARTING;
    if (!gt_watchdog_start())
        return "cannot start a thread";
    if (owns_mpi)
        MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &threading);
    find_places();
    await_finalize();
    gt_job.greetings = calloc((size_t)gt_job.size, sizeof *gt_job.greetings);
    if (threading < MPI_THREAD_SERIALIZED || !gt_job.greetings || on_exit(at_exit, NULL) != 0) {
        gt_job.phase = GT_JOB_OVER;
        return threading < MPI_THREAD_SERIALIZED ? "this MPI does not allow MPI_THREAD_SERIALIZED"
                                                 : "out of memory";
    }
    gt_job.phase = GT_JOB_RUNNING;
    gt_watchdog_catch_termination();
    return NULL;
}
