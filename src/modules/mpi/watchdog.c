/* The watchdog. MPI moves data only while it is called, so this thread calls it while Lua computes.
 * When the rank has waited too long, or is told to end, it calls the roll to find out whose fault
 * that is. Every rank's thread answers, whatever its script is doing. */
#include <math.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "modules/mpi/job.h"

enum { QUESTION, ANSWER, VERDICT, MOST_NAMED = 8 };

/* How long the roll is open. Open MPI allows one second between SIGTERM and SIGKILL. */
static const double STALL_ROLL = 2, TERMINATION_ROLL = 0.3;

/* Launchers take their time, whatever the timeout. */
static const double LEAST_FOR_START = 60;

typedef struct {
    int64_t begun;
    int32_t present, waiting;
} answer;

typedef struct {
    answer sent, heard;
} peer;

typedef struct {
    char text[160];
    int count;
} rank_list;

static sem_t alarm_clock;
static atomic_bool terminated;
static bool explained; /* another rank has said why the job ends */
static peer *peers;

void gt_watchdog_wake(void) { sem_post(&alarm_clock); }

static void on_termination(int number) {
    (void)number;
    terminated = true;
    sem_post(&alarm_clock);
}

void gt_watchdog_catch_termination(void) {
    struct sigaction old,
        ours = {.sa_handler = on_termination, .sa_flags = SA_RESTART | SA_RESETHAND};
    if (gt_job.size > 1 && sigaction(SIGTERM, NULL, &old) == 0 && old.sa_handler == SIG_DFL)
        sigaction(SIGTERM, &ours, NULL);
}

static answer own_answer(void) {
    const gt_progress *device = gt_job.device;
    return (answer){.begun = gt_job.host.begun + (device ? device->begun : 0),
                    .present = true,
                    .waiting = gt_job.waiting || (device && device->begun != device->ended)};
}

static int64_t ended(void) {
    const gt_progress *device = gt_job.device;
    return gt_job.host.ended + (device ? device->ended : 0);
}

static void post(const void *message, int bytes, int rank, int tag) {
    MPI_Request request;
    MPI_Isend(message, bytes, MPI_BYTE, rank, tag, gt_job.roll, &request);
    MPI_Request_free(&request);
}

void gt_watchdog_announce_verdict(void) {
    for (int rank = 0; rank < gt_job.size; rank++)
        if (rank != gt_job.rank)
            post(NULL, 0, rank, VERDICT);
}

static void serve(void) {
    for (int found = 1; found && gt_job.phase != GT_JOB_OVER;) {
        MPI_Status status;
        MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, gt_job.roll, &found, &status);
        if (!found)
            break;
        int rank = status.MPI_SOURCE, tag = status.MPI_TAG;
        MPI_Recv(&peers[rank].heard, tag == ANSWER ? sizeof(answer) : 0, MPI_BYTE, rank, tag,
                 gt_job.roll, MPI_STATUS_IGNORE);
        explained |= tag == VERDICT;
        if (tag == QUESTION) {
            peers[rank].sent = own_answer();
            post(&peers[rank].sent, sizeof(answer), rank, ANSWER);
        }
    }
}

static void serve_for(double seconds) {
    for (double end = gt_job_now() + seconds; gt_job_now() < end;) {
        pthread_mutex_unlock(&gt_job.lock);
        gt_job_sleep(1e-3);
        pthread_mutex_lock(&gt_job.lock);
        serve();
    }
}

static void call_roll(double seconds) {
    for (int rank = 0; rank < gt_job.size; rank++) {
        peers[rank].heard = rank == gt_job.rank ? own_answer() : (answer){0};
        if (rank != gt_job.rank)
            post(NULL, 0, rank, QUESTION);
    }
    serve_for(seconds);
}

/* "rank 2, rank 5": those that did not answer, or else those that did and have begun too few. */
static rank_list list_ranks(bool present, int64_t fewer_than) {
    rank_list list = {0};
    size_t used = 0;
    for (int rank = 0; rank < gt_job.size; rank++) {
        const answer *heard = &peers[rank].heard;
        if (heard->present != present || heard->begun >= fewer_than || list.count++ >= MOST_NAMED)
            continue;
        used += (size_t)snprintf(list.text + used, sizeof list.text - used, "%srank %d",
                                 used ? ", " : "", rank + 1);
    }
    if (list.count > MOST_NAMED)
        snprintf(list.text + used, sizeof list.text - used, " and %d more",
                 list.count - MOST_NAMED);
    return list;
}

/* Whether an earlier rank is there to give the verdict, so that it is printed once. */
static bool has_spokesman(bool must_be_waiting) {
    for (int rank = 0; rank < gt_job.rank; rank++)
        if (peers[rank].heard.present && (peers[rank].heard.waiting || !must_be_waiting))
            return true;
    return false;
}

/* A launcher ends the other ranks when one dies. */
static void report_termination(void) {
    call_roll(TERMINATION_ROLL);
    rank_list silent = list_ranks(false, INT64_MAX);
    if (silent.count > 0 && !explained && !has_spokesman(false))
        dprintf(STDERR_FILENO, "gtrun: %s of %d has died or does not answer; the job is ending\n",
                silent.text, gt_job.size);
    serve_for(TERMINATION_ROLL);
}

static void report_stall(void) {
    int64_t before = ended(), most = 0;
    call_roll(STALL_ROLL);
    for (int rank = 0; rank < gt_job.size; rank++)
        most = peers[rank].heard.begun > most ? peers[rank].heard.begun : most;
    rank_list silent = list_ranks(false, INT64_MAX), late = list_ranks(true, most);
    if (gt_job.phase == GT_JOB_ENDING && silent.count == 0)
        return; /* the others may take as long as they like over their last lines */
    if (has_spokesman(true))
        serve_for(1);
    if (explained)
        serve_for(1); /* the launcher is about to end this rank */
    if (ended() != before || terminated)
        return;
    char cause[256] = "every rank has joined the collective, so suspect the network or a GPU";
    if (silent.count > 0)
        snprintf(cause, sizeof cause, "%s has died or does not answer", silent.text);
    else if (late.count > 0)
        snprintf(cause, sizeof cause, "%s is running but has not joined the collective", late.text);
    gt_job_abort(1, "rank %d has waited %g s, the timeout of gt.dist.init: %s", gt_job.rank + 1,
                 gt_job.timeout, cause);
}

static void doze(void) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    bool in_flight = gt_job.host.begun != gt_job.host.ended && !gt_job.waiting;
    until.tv_nsec += in_flight ? 500000 : 50000000;
    until.tv_sec += until.tv_nsec / 1000000000;
    until.tv_nsec %= 1000000000;
    sem_timedwait(&alarm_clock, &until);
}

/* One turn, with the lock held. Gives the seconds for which the rank has now been stalled. */
static double look(double stalled) {
    if (gt_job.phase == GT_JOB_STARTING) {
        double allowed = fmax(gt_job.timeout, LEAST_FOR_START);
        if (stalled > allowed)
            gt_job_abort(1, "not every rank has called gt.dist.init within %g s", allowed);
        return stalled;
    }
    if (!peers && !(peers = calloc((size_t)gt_job.size, sizeof *peers)))
        gt_job_abort(1, "rank %d is out of memory", gt_job.rank + 1);
    serve();
    const gt_progress *device = gt_job.device;
    const char *failure = device && device->failure && gt_job.phase == GT_JOB_RUNNING && !explained
                              ? device->failure()
                              : NULL;
    if (failure)
        gt_job_abort(1, "rank %d of %d has lost a collective: %s", gt_job.rank + 1, gt_job.size,
                     failure);
    if (!own_answer().waiting)
        return 0;
    if (stalled <= gt_job.timeout)
        return stalled;
    report_stall();
    return 0;
}

static void *watch(void *unused) {
    double stalled = 0, last_look = gt_job_now();
    for (int64_t last_ended = 0; !terminated;) {
        doze();
        /* A job that was suspended as a whole has not been waiting. */
        stalled = ended() == last_ended ? stalled + fmin(gt_job_now() - last_look, 1) : 0;
        last_ended = ended();
        last_look = gt_job_now();
        pthread_mutex_lock(&gt_job.lock);
        if (gt_job.phase != GT_JOB_OVER)
            stalled = look(stalled);
        pthread_mutex_unlock(&gt_job.lock);
    }
    pthread_mutex_lock(&gt_job.lock);
    if (gt_job.phase != GT_JOB_OVER && peers)
        report_termination();
    kill(getpid(), SIGTERM); /* the handler is gone by now */
    return unused;
}

bool gt_watchdog_start(void) {
    pthread_t thread;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before); /* signals are for the script's thread */
    bool started =
        sem_init(&alarm_clock, 0, 0) == 0 && pthread_create(&thread, NULL, watch, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started && pthread_detach(thread) == 0;
}
