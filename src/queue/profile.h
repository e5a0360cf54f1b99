/* The profiler's record of launches. lua/gt/profile.lua turns it into tables and a trace. */
#ifndef GT_QUEUE_PROFILE_H
#define GT_QUEUE_PROFILE_H

#include "core/context.h"

typedef struct {
    char name[96]; /* the step's ops, joined by + */
    double start, seconds;
    int64_t bytes; /* read and written, each operand once */
    int device, scope, tasks;
    bool replayed;
} gt_profile_entry;

/* A bounded buffer, which Lua empties now and then. */
struct gt_profile {
    int count;
    int64_t dropped; /* launches that found it full */
    gt_profile_entry entries[65536];
};

gt_status gt_profile_start(gt_context *ctx);
void gt_profile_stop(gt_context *ctx);

/* Runs and times a step on the CPU. */
gt_status gt_profile_launch(gt_lane *lane, const gt_step *step);

/* Waits for a segment that was launched with marks, and notes its steps. */
void gt_profile_segment(gt_lane *lane, const gt_step *steps, int count, bool replayed);

#endif
