/* Threads that do jobs ahead of the one that will need them. One thread owns a crew: it adds jobs,
 * claims them by key, and dismisses it. A job is only ever a head start, so none need be taken. */
#ifndef GT_CUDA_CREW_H
#define GT_CUDA_CREW_H

#include <pthread.h>
#include <stdbool.h>

enum { GT_MAX_WORKERS = 16 };

/* The first member of a larger struct from malloc, which the crew frees. */
typedef struct gt_job {
    const char *key;
    void (*run)(struct gt_job *job, int worker);
    void (*discard)(struct gt_job *job); /* releases what it still holds, whether or not it ran */
    /* The crew's own: */
    enum { GT_JOB_WAITING, GT_JOB_RUNNING, GT_JOB_DONE, GT_JOB_CLAIMED } state;
    struct gt_job *next;
} gt_job;

typedef struct gt_crew gt_crew;

/* *place may be NULL, and is then made. Takes the job in any case. */
void gt_crew_add(gt_crew **place, gt_job *job);
bool gt_crew_has(const gt_crew *crew, const char *key);

/* Waits for the job and returns it. NULL if there is none, or if nobody has started on it, in which
 * case nobody will. */
gt_job *gt_crew_claim(gt_crew *crew, const char *key);

/* Waits for the jobs that are running, ends the threads, and sets *place to NULL. */
void gt_crew_dismiss(gt_crew **place);

#endif
