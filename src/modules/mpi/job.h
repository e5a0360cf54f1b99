/* This process as one rank of an MPI job. MPI starts once in a process, so the state is global.
 * Ranks count from 0 here, and from 1 in messages. MPI's own errors end the job. */
#ifndef GT_MODULES_MPI_JOB_H
#define GT_MODULES_MPI_JOB_H

#include <mpi.h>
#include <pthread.h>
#include <stdbool.h>

#include "modules/mpi/collective.h"

/* What a rank says before each collective: the call, which must be the same on all, and a value. */
typedef struct {
    char call[240], value[16];
} gt_greeting;

typedef struct {
    pthread_mutex_t lock; /* held around every call of MPI */
    _Atomic enum { GT_JOB_NEW, GT_JOB_STARTING, GT_JOB_RUNNING, GT_JOB_ENDING, GT_JOB_OVER } phase;
    int rank, size, local_rank, local_size;
    int sharers; /* ranks that may run on its cores, itself included */
    double timeout;
    MPI_Comm data, meetings, roll;
    gt_greeting *greetings; /* of the last meeting, by rank */
    gt_progress host;
    const gt_progress *_Atomic device; /* NCCL's, or NULL */
    atomic_bool waiting;
} gt_job_state;

extern gt_job_state gt_job;

/* Gives NULL, or what went wrong. */
const char *gt_job_start(double timeout);

/* Waits for a request that was counted in host.begun. With `idle` it soon yields the core. */
void gt_job_wait(MPI_Request *request, bool idle);

/* Fills gt_job.greetings. Gives the first rank whose call differs from this one's, or -1. */
int gt_job_meet(const gt_greeting *own);

/* Prints a line and ends every rank. The caller holds the lock. */
_Noreturn void gt_job_abort(int status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The thread that moves requests along, answers roll calls, and ends a job that has stalled. */
bool gt_watchdog_start(void);
void gt_watchdog_catch_termination(void);
void gt_watchdog_wake(void);
/* So that the others do not take this rank for the cause. */
void gt_watchdog_announce_verdict(void);

double gt_job_now(void);
void gt_job_sleep(double seconds);

#endif
