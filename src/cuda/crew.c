/* Threads that do jobs ahead of the one that will need them. */
#include "cuda/crew.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

struct gt_crew {
    pthread_mutex_t lock; /* guards the jobs' states and links, and the two below */
    pthread_cond_t changed;
    bool dismissed;
    int started; /* workers that have taken their numbers */
    gt_job *jobs;
    int worker_count;
    pthread_t workers[GT_MAX_WORKERS];
};

static void *work(void *data) {
    gt_crew *crew = data;
    pthread_mutex_lock(&crew->lock);
    int worker = crew->started++;
    while (!crew->dismissed) {
        gt_job *job = crew->jobs;
        while (job && job->state != GT_JOB_WAITING)
            job = job->next;
        if (!job) {
            pthread_cond_wait(&crew->changed, &crew->lock);
            continue;
        }
        job->state = GT_JOB_RUNNING;
        pthread_mutex_unlock(&crew->lock);
        job->run(job, worker);
        pthread_mutex_lock(&crew->lock);
        job->state = GT_JOB_DONE;
        pthread_cond_broadcast(&crew->changed);
    }
    pthread_mutex_unlock(&crew->lock);
    return NULL;
}

/* The owner takes a core too. */
static int spare_cores(void) {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) - 1 : 1;
}

static void destroy(gt_job *job) {
    job->discard(job);
    free(job);
}

void gt_crew_add(gt_crew **place, gt_job *job) {
    if (!*place && (*place = malloc(sizeof **place)))
        **place = (gt_crew){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    gt_crew *crew = *place;
    if (!crew) {
        destroy(job);
        return;
    }
    job->state = GT_JOB_WAITING;
    job->next = NULL;
    pthread_mutex_lock(&crew->lock);
    gt_job **last = &crew->jobs;
    while (*last)
        last = &(*last)->next;
    *last = job;
    pthread_cond_broadcast(&crew->changed);
    pthread_mutex_unlock(&crew->lock);
    if (crew->worker_count < GT_MAX_WORKERS && crew->worker_count < spare_cores())
        crew->worker_count +=
            pthread_create(&crew->workers[crew->worker_count], NULL, work, crew) == 0;
}

/* Only the owner changes the links, so it may follow them without the lock. */
static gt_job *find(const gt_crew *crew, const char *key) {
    gt_job *job = crew ? crew->jobs : NULL;
    while (job && strcmp(job->key, key) != 0)
        job = job->next;
    return job;
}

bool gt_crew_has(const gt_crew *crew, const char *key) { return find(crew, key) != NULL; }

gt_job *gt_crew_claim(gt_crew *crew, const char *key) {
    gt_job *job = find(crew, key);
    if (!job)
        return NULL;
    pthread_mutex_lock(&crew->lock);
    while (job->state == GT_JOB_RUNNING)
        pthread_cond_wait(&crew->changed, &crew->lock);
    bool done = job->state == GT_JOB_DONE;
    job->state = GT_JOB_CLAIMED;
    pthread_mutex_unlock(&crew->lock);
    return done ? job : NULL;
}

void gt_crew_dismiss(gt_crew **place) {
    gt_crew *crew = *place;
    if (!crew)
        return;
    pthread_mutex_lock(&crew->lock);
    crew->dismissed = true;
    pthread_cond_broadcast(&crew->changed);
    pthread_mutex_unlock(&crew->lock);
    for (int i = 0; i < crew->worker_count; i++)
        pthread_join(crew->workers[i], NULL);
    for (gt_job *job = crew->jobs, *next; job; job = next) {
        next = job->next;
        destroy(job);
    }
    pthread_cond_destroy(&crew->changed);
    pthread_mutex_destroy(&crew->lock);
    free(crew);
    *place = NULL;
}
