/* Gives memory to the blocks that have none, just before a segment is launched. */
#include "queue/binding.h"

#include <stdlib.h>

#include "queue/room.h"
#include "queue/segments.h"

enum { ALIGNMENT = 512 };

/* ---- Blocks that live on ---- */

/* Whether a replaced block's memory is free from step `first` of the plan on. */
static bool can_give(const gt_lane *lane, const gt_plan *plan, const gt_block *donor, int first) {
    if (!donor || !gt_block_has_memory(donor) || donor->life.uses ||
        donor->stream != lane->stream_key)
        return false;
    if (!donor->life.queued)
        return true;
    const gt_span *span = plan ? &plan->spans[gt_segments_number_of(lane->queue, donor)] : NULL;
    return span && !span->kept && span->last < first;
}

static gt_block *find_donor(const gt_lane *lane, const gt_plan *plan, gt_block *heir, int first) {
    gt_block *donor = heir->life.previous;
    if (donor && !can_give(lane, plan, donor, first))
        donor = donor->life.previous;
    if (!can_give(lane, plan, donor, first))
        return NULL;
    gt_block_unlist(donor); /* so that making room for others leaves it alone */
    return donor;
}

static void inherit(gt_block *heir, gt_block *donor) {
    gt_block_move_memory(heir, donor);
    gt_block_drop_previous(donor == heir->life.previous ? heir : heir->life.previous);
}

static gt_status allocate_for(gt_lane *lane, gt_block *block) {
    gt_block *bearer;
    GT_TRY(gt_room_allocate_late(lane, block->life.bytes, &bearer));
    gt_block_move_memory(block, bearer);
    gt_block_release(bearer);
    return GT_OK;
}

gt_status gt_bind_now(gt_lane *lane, gt_block *block) {
    if (gt_block_has_memory(block))
        return GT_OK;
    gt_block *donor = find_donor(lane, NULL, block, 0);
    if (!donor)
        return allocate_for(lane, block);
    inherit(block, donor);
    return GT_OK;
}

/* ---- Blocks that die in the segment ---- */

static int64_t size_of(const gt_segment *segment, const gt_loan *loan) {
    return GT_CEIL_DIV(segment->blocks[loan->block]->life.bytes, ALIGNMENT) * ALIGNMENT;
}

static int largest_first(const void *a, const void *b, void *segment) {
    const gt_loan *x = a, *y = b;
    int64_t difference = size_of(segment, y) - size_of(segment, x);
    return difference ? (difference > 0) - (difference < 0) : x->block - y->block;
}

/* The first place in the loan's bin that the loans before it leave free for all of its span. */
static int64_t first_gap(const gt_segment *segment, const gt_plan *plan, const gt_loan *placed,
                         const gt_loan *loan) {
    const gt_span *span = &plan->spans[loan->block];
    int64_t start = 0, size = size_of(segment, loan);
    for (const gt_loan *other = placed; other < loan; other++) {
        const gt_span *its = &plan->spans[other->block];
        if (other->bin != loan->bin || its->last < span->first || span->last < its->first ||
            other->start >= start + size || other->start + size_of(segment, other) <= start)
            continue;
        start = other->start + size_of(segment, other);
        other = placed - 1; /* and look at them all again */
    }
    return start;
}

/* A bin is as large as the first block put into it, which is its largest. */
static gt_status pack(gt_lane *lane, const gt_plan *plan, gt_binding *binding, gt_loan *loans,
                      int count) {
    gt_segment *segment = &lane->queue->segment;
    int64_t sizes[GT_MAX_VIEWS];
    bool closed[GT_MAX_VIEWS];
    int bins = 0;
    qsort_r(loans, (size_t)count, sizeof *loans, largest_first, segment);
    for (gt_loan *loan = loans; loan < loans + count; loan++) {
        bool alone = segment->blocks[loan->block]->life.unshared;
        for (loan->bin = alone ? bins : 0; loan->bin < bins; loan->bin++) {
            if (closed[loan->bin])
                continue;
            loan->start = first_gap(segment, plan, loans, loan);
            if (loan->start + size_of(segment, loan) <= sizes[loan->bin])
                break;
        }
        if (loan->bin < bins)
            continue;
        loan->start = 0;
        sizes[loan->bin] = size_of(segment, loan);
        closed[loan->bin] = alone;
        binding->bins[bins++] = NULL;
    }
    binding->bin_count = bins;
    for (int bin = 0; bin < bins; bin++)
        GT_TRY(gt_room_allocate_late(lane, sizes[bin], &binding->bins[bin]));
    return GT_OK;
}

/* ---- A segment ---- */

static bool borrows(const gt_block *block, const gt_span *span) {
    return gt_block_dies(block) && !span->kept;
}

static bool lacks_memory(const gt_block *block, const gt_span *span) {
    return span->needs_memory && !gt_block_has_memory(block);
}

int64_t gt_binding_need(const gt_lane *lane, const gt_plan *plan) {
    const gt_segment *segment = &lane->queue->segment;
    int64_t bytes = 0;
    for (int b = 0; b < segment->block_count; b++)
        if (lacks_memory(segment->blocks[b], &plan->spans[b]))
            bytes += segment->blocks[b]->life.bytes;
    return bytes;
}

gt_status gt_bind(gt_lane *lane, const gt_plan *plan, gt_binding *binding) {
    const gt_segment *segment = &lane->queue->segment;
    binding->loan_count = 0;
    /* Making room may end a recipe, and so let a block die that did not when this began. */
    int lasting[GT_MAX_VIEWS], lasting_count = 0;
    for (int b = 0; b < segment->block_count; b++) {
        if (!lacks_memory(segment->blocks[b], &plan->spans[b]))
            continue;
        if (borrows(segment->blocks[b], &plan->spans[b]))
            binding->loans[binding->loan_count++] = (gt_loan){b, -1};
        else
            lasting[lasting_count++] = b;
    }
    GT_TRY(pack(lane, plan, binding, binding->loans, binding->loan_count));
    for (int i = 0; i < lasting_count; i++) {
        gt_block *block = segment->blocks[lasting[i]];
        /* One that has been replaced in its turn leaves the memory to its own heir. */
        gt_block *donor = block->life.state == GT_REPLACED
                              ? NULL
                              : find_donor(lane, plan, block, plan->spans[lasting[i]].first);
        if (donor)
            binding->loans[binding->loan_count++] = (gt_loan){lasting[i], -1, 0, donor};
        else
            GT_TRY(allocate_for(lane, block));
    }
    return GT_OK;
}

void gt_binding_commit(gt_lane *lane, const gt_plan *plan, const gt_binding *binding) {
    gt_queue *queue = lane->queue;
    const gt_segment *segment = &queue->segment;
    char *addresses[GT_MAX_VIEWS];
    for (int b = 0; b < segment->block_count; b++)
        addresses[b] = segment->blocks[b]->data;
    for (const gt_loan *loan = binding->loans; loan < binding->loans + binding->loan_count;
         loan++) {
        if (loan->donor) {
            addresses[loan->block] = loan->donor->data;
            inherit(segment->blocks[loan->block], loan->donor);
        } else if (binding->bins[loan->bin]) {
            addresses[loan->block] = binding->bins[loan->bin]->data + loan->start;
        }
    }
    for (int b = 0; b < segment->block_count; b++)
        if (addresses[b] == GT_NO_MEMORY && plan->spans[b].needs_memory)
            gt_room_take(lane, segment->blocks[b],
                         "there was no memory for it when it was computed");
    for (int t = 0; t < segment->count; t++) {
        gt_view *views = queue->tasks[t].arg;
        for (int i = 0; i < gt_op_infos[queue->tasks[t].kind].operand_count; i++)
            if (views[i].data)
                views[i].data = addresses[segment->block_of[t][i]] + views[i].offset;
    }
}

void gt_unbind(gt_binding *binding) {
    for (int bin = 0; bin < binding->bin_count; bin++)
        gt_block_release(binding->bins[bin]);
    binding->bin_count = 0;
}
