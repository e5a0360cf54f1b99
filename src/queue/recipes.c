/* Recipes: tasks that wait until somebody wants their results. */
#include "queue/recipes.h"

#include <stdlib.h>

#include "queue/state.h"

enum { OPERANDS = GT_RECIPE_OPERANDS, OUT = 0 };

/* A recipe's operand, in the list of its block. */
typedef struct gt_use {
    struct gt_use *next, **link;
    struct gt_recipe *recipe;
} gt_use;

typedef struct gt_recipe {
    struct gt_recipe *next, **link;
    struct gt_recipe *next_wanted; /* while it is being revived */
    bool wanted;
    uint64_t stream;
    int operand_count;
    gt_use uses[OPERANDS];
    gt_task task;
    gt_view views[OPERANDS]; /* those that are absent are not set until it is revived */
} gt_recipe;

static gt_view *view_of(const gt_use *use) { return &use->recipe->views[use - use->recipe->uses]; }
static bool is_result(const gt_use *use) { return use == &use->recipe->uses[OUT]; }

static void add_use(gt_use *use) {
    gt_life *life = &view_of(use)->block->life;
    use->next = life->uses;
    use->link = &life->uses;
    if (use->next)
        use->next->link = &use->next;
    life->uses = use;
    life->held++;
    gt_block_retain(view_of(use)->block);
}

/* The caller takes over its reference to the block. */
static void remove_use(gt_use *use) {
    *use->link = use->next;
    if (use->next)
        use->next->link = use->link;
    view_of(use)->block->life.held--;
}

static void unlink_recipe(gt_queue *queue, gt_recipe *recipe) {
    *recipe->link = recipe->next;
    if (recipe->next)
        recipe->next->link = recipe->link;
    queue->recipe_count--;
    for (int i = 0; i < recipe->operand_count; i++)
        remove_use(&recipe->uses[i]);
}

static void free_recipe(gt_recipe *recipe) {
    for (int i = 0; i < recipe->operand_count; i++)
        gt_block_release(recipe->views[i].block);
    free(recipe);
}

/* ---- Beginning ---- */

static bool has_operand(const gt_task *task, int i) {
    return i < gt_op_infos[task->kind].operand_count && task->arg[i].data;
}

/* Whether the task will write all of a block that nothing needs until then. */
static bool leaves_block_idle(const gt_task *task) {
    const gt_view *out = &task->arg[OUT];
    for (int i = OUT + 1; has_operand(task, i); i++)
        if (task->arg[i].block == out->block)
            return false;
    return !out->block->life.uses && gt_view_is_gapless(out) &&
           out->bytes == out->block->life.bytes;
}

static gt_status adopt(gt_lane *lane, const gt_task *task) {
    gt_queue *queue = lane->queue;
    gt_recipe *recipe = malloc(sizeof *recipe);
    if (!recipe)
        return gt_fail(lane->ctx, GT_ENOMEM, "out of host memory");
    if (leaves_block_idle(task)) {
        gt_block_drop_memory(task->arg[OUT].block);
        gt_block_drop_previous(task->arg[OUT].block);
    }
    recipe->next = queue->recipes;
    recipe->link = &queue->recipes;
    recipe->wanted = false;
    recipe->stream = lane->stream_key;
    recipe->operand_count = 0;
    recipe->task = *task;
    recipe->task.arg = recipe->views;
    recipe->task.revived = true;
    for (int i = 0; has_operand(task, i); i++, recipe->operand_count++) {
        gt_view_assign(&recipe->views[i], &task->arg[i]);
        recipe->uses[i].recipe = recipe;
        add_use(&recipe->uses[i]);
    }
    if (recipe->next)
        recipe->next->link = &recipe->next;
    queue->recipes = recipe;
    queue->recipe_count++;
    return GT_OK;
}

gt_status gt_recipes_adopt(gt_lane *lane, const gt_plan *plan) {
    const gt_segment *segment = &lane->queue->segment;
    for (int t = 0; t < segment->count; t++) {
        const gt_task *task = &segment->tasks[t];
        if (plan->fates[t] == GT_POSTPONED)
            GT_TRY(adopt(lane, task));
        else if (plan->fates[t] == GT_STORED && task->revived)
            task->arg[OUT].block->life.store_count = task->arg[OUT].count;
    }
    return GT_OK;
}

/* ---- Ending ---- */

static bool is_out_of_sight(const gt_block *block) {
    return gt_block_is_released(block) ||
           block->references == block->life.held + block->life.queued;
}

/* A recipe that writes the block, and that no later one on the block follows with a read. */
/* NOLINTBEGIN(clang-analyzer-unix.Malloc): it does not see a freed recipe leave these lists */
static gt_recipe *unread_writer(const gt_block *block) {
    uint64_t last_read = 0;
    for (const gt_use *use = block->life.uses; use; use = use->next)
        if (!is_result(use))
            last_read = GT_MAX(last_read, use->recipe->task.sequence);
    for (const gt_use *use = block->life.uses; use; use = use->next)
        if (is_result(use) && use->recipe->task.sequence >= last_read)
            return use->recipe;
    return NULL;
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */

/* The caller holds a reference to the block. */
static void prune(gt_lane *lane, gt_block *block, bool out_of_sight) {
    for (gt_recipe *recipe; out_of_sight && (recipe = unread_writer(block));) {
        unlink_recipe(lane->queue, recipe);
        for (int i = OUT + 1; i < recipe->operand_count; i++)
            if (recipe->views[i].block != block)
                gt_recipes_prune(lane, recipe->views[i].block);
        free_recipe(recipe);
    }
    if (block->life.state == GT_TAKEN && !block->life.uses && !block->life.queued)
        gt_block_drop_memory(block);
}

void gt_recipes_prune(gt_lane *lane, gt_block *block) {
    if (gt_block_is_released(block))
        prune(lane, block, true);
}

void gt_recipes_sweep(gt_lane *lane) {
    /* The latest come first, so a chain ends in one walk. Pruning may end the next one too. */
    for (gt_recipe *recipe = lane->queue->recipes; recipe;) {
        gt_block *block = recipe->views[OUT].block;
        if (!is_out_of_sight(block) || !unread_writer(block)) {
            recipe = recipe->next;
            continue;
        }
        gt_block_retain(block);
        prune(lane, block, true);
        gt_block_release(block);
        recipe = lane->queue->recipes;
    }
}

void gt_recipes_clear(gt_lane *lane) {
    for (gt_recipe *recipe = lane->queue->recipes, *next; recipe; recipe = next) {
        next = recipe->next;
        unlink_recipe(lane->queue, recipe);
        free_recipe(recipe);
    }
}

/* ---- Reviving ---- */

static bool conflicts(const gt_use *use, const gt_view *view, bool writes) {
    return (writes || is_result(use)) && gt_views_overlap(view_of(use), view);
}

/* Adds the recipes before `sequence` that conflict with an access, to a list in their order. */
static void want(gt_recipe **list, const gt_view *view, bool writes, uint64_t sequence) {
    for (const gt_use *use = view->block->life.uses; use; use = use->next) {
        gt_recipe *recipe = use->recipe, **place = list;
        if (recipe->wanted || recipe->task.sequence >= sequence || !conflicts(use, view, writes))
            continue;
        while (*place && (*place)->task.sequence < recipe->task.sequence)
            place = &(*place)->next_wanted;
        recipe->wanted = true;
        recipe->next_wanted = *place;
        *place = recipe;
        for (int i = 0; i < recipe->operand_count; i++)
            want(list, &recipe->views[i], i == OUT, recipe->task.sequence);
    }
}

static bool has_writer(const gt_block *block) {
    for (const gt_use *use = block->life.uses; use; use = use->next)
        if (is_result(use))
            return true;
    return false;
}

/* Queues a copy of a small input, and points at it all the recipes that read just that range. */
static bool copy_input(gt_lane *lane, gt_view input) {
    gt_block *copy = gt_block_promise(lane->device, lane->stream_key, input.bytes);
    if (!copy)
        return false;
    copy->life.state = GT_REPLACED;
    int64_t count = input.bytes / gt_dtype_size(input.type);
    gt_view views[OPERANDS] = {
        {copy->data, copy, 0, count, input.bytes, input.type, 1, {count}, {1}}};
    views[OUT + 1] = views[OUT];
    views[OUT + 1].block = input.block;
    views[OUT + 1].offset = input.offset;
    gt_queue_push(
        lane,
        &(gt_task){GT_OP_POINTWISE, "keep", {views}, .n = {GT_PW_COPY, gt_dtype_math(input.type)}});
    for (gt_use *use = input.block->life.uses, *next; use; use = next) {
        gt_view *view = view_of(use);
        next = use->next;
        if (view->offset != input.offset || view->bytes != input.bytes)
            continue;
        remove_use(use);
        gt_block_release(view->block); /* not the last reference: the queue has one */
        view->block = copy;
        view->offset = 0;
        add_use(use);
    }
    gt_block_release(copy);
    return true;
}

/* An optimiser's step would otherwise run every recipe that has a gain or a bias in it. */
static void copy_small_inputs(gt_lane *lane, const gt_view *written) {
    const gt_use *use = has_writer(written->block) ? NULL : written->block->life.uses;
    while (use && lane->queue->segment.count < GT_MAX_STEPS) {
        const gt_view *input = view_of(use);
        bool small = input->bytes < lane->ctx->settings.large * gt_dtype_size(input->type);
        bool copied = small && use->recipe->stream == lane->stream_key &&
                      gt_views_overlap(input, written) && copy_input(lane, *input);
        use = copied ? written->block->life.uses : use->next;
    }
}

static gt_status launch_and_wait(gt_lane *lane) {
    GT_TRY(gt_queue_launch(lane, false));
    return lane->device->backend->wait(lane, -1);
}

gt_status gt_recipes_revive(gt_lane *lane, const gt_view *view, bool writes) {
    if (writes && view->block->life.uses)
        copy_small_inputs(lane, view);
    /* A launch may end recipes, so the list is drawn up again after each. */
    for (bool waited = false;;) {
        gt_recipe *list = NULL;
        want(&list, view, writes, UINT64_MAX);
        bool foreign = false;
        for (gt_recipe *recipe = list; recipe; recipe = recipe->next_wanted) {
            recipe->wanted = false;
            foreign |= recipe->stream != lane->stream_key;
        }
        /* The script ordered its streams around the ops it asked for, and not around these. */
        if (foreign && !waited) {
            GT_TRY(launch_and_wait(lane));
            waited = true;
            continue;
        }
        for (gt_recipe *next; list && lane->queue->segment.count < GT_MAX_STEPS; list = next) {
            next = list->next_wanted;
            for (int i = list->operand_count; i < OPERANDS; i++)
                list->views[i].data = NULL;
            gt_queue_push(lane, &list->task);
            unlink_recipe(lane->queue, list);
            free_recipe(list);
        }
        if (!list)
            return waited ? launch_and_wait(lane) : GT_OK;
        GT_TRY(gt_queue_launch(lane, false));
    }
}
