/* A plan in the making, as its passes share it. plan/plan.h has the invariants. */
#ifndef GT_PLAN_DRAFT_H
#define GT_PLAN_DRAFT_H

#include "plan/plan.h"

/* One operand of one task. */
typedef struct gt_contact {
    const gt_view *view; /* NULL if it is absent */
    int task, operand;
    struct gt_contact *earlier, *later; /* on the same block; a task's reads precede its writes */
    bool reads, writes;
    bool flat;     /* it covers a range of bytes, and walks them in order */
    bool is_value; /* in a program, if its task is in one */
    /* Of a read: the write whose value it takes, or NULL if it takes what memory holds. */
    struct gt_contact *source;
    /* Of a write: */
    int readers;  /* that have it as their source */
    bool visible; /* it is still there, and wanted, after the segment */
    bool stored;
    bool remade;    /* a step other than its own, or a recipe, computes it again */
    bool postponed; /* a recipe does */
} gt_contact;

enum { GT_SET_WORDS = GT_MAX_STEPS / 64 };

typedef struct {
    uint64_t words[GT_SET_WORDS];
} gt_set;

static inline bool gt_set_has(const gt_set *set, int i) { return set->words[i / 64] >> i % 64 & 1; }
static inline void gt_set_add(gt_set *set, int i) { set->words[i / 64] |= UINT64_C(1) << i % 64; }

static inline void gt_set_join(gt_set *set, const gt_set *more) {
    for (int w = 0; w < GT_SET_WORDS; w++)
        set->words[w] |= more->words[w];
}

static inline void gt_set_remove(gt_set *set, const gt_set *some) {
    for (int w = 0; w < GT_SET_WORDS; w++)
        set->words[w] &= ~some->words[w];
}

/* The first member from `from` on, or -1. */
static inline int gt_set_next(const gt_set *set, int from) {
    for (int w = from / 64; w < GT_SET_WORDS; w++) {
        uint64_t bits = set->words[w] & (w == from / 64 ? ~UINT64_C(0) << from % 64 : ~UINT64_C(0));
        if (bits)
            return w * 64 + __builtin_ctzll(bits);
    }
    return -1;
}

#define GT_EACH_IN(i, set) for (int i = gt_set_next(set, 0); i >= 0; i = gt_set_next(set, i + 1))

/* The tasks of one step. It is numbered after one of them. */
typedef struct {
    gt_set members;
    gt_set after;              /* the tasks that must run before it, directly or not */
    gt_set apart;              /* the tasks that it cannot share a pass with */
    int anchor;                /* a task, or -1 */
    const gt_fusion *epilogue; /* the row under which other tasks joined the anchor */
    const gt_contact *fed;     /* the anchor's input that a feeder gives, or NULL */
    gt_set feeder;             /* the members that make up that prologue */
    int64_t count, columns;
    bool by_rows;
} gt_group;

typedef struct {
    gt_lane *lane;
    const gt_segment *segment;
    const gt_task *tasks;
    int count;
    gt_set live; /* the tasks whose results are of any use */
    int16_t group_of[GT_MAX_STEPS];
    gt_group *groups;
    gt_contact (*contacts)[GT_MAX_OPERANDS];
} gt_draft;

#define GT_EACH_CONTACT(c, draft, t)                                                               \
    for (gt_contact *c = (draft)->contacts[t],                                                     \
                    *c##_end = c + gt_op_infos[(draft)->tasks[t].kind].operand_count;              \
         c < c##_end; c++)                                                                         \
        if (c->view)

/* ---- values.c ---- */

/* Fills in the contacts and `live`, and stores what must be whatever the grouping. */
bool gt_plan_number_values(gt_draft *draft);

/* For two contacts on one block: */
bool gt_contacts_overlap(const gt_contact *a, const gt_contact *b);
bool gt_contacts_match(const gt_contact *a, const gt_contact *b); /* element for element */
/* Whether `spread` repeats each element of `rows` along a row. */
bool gt_contact_spreads(const gt_contact *spread, const gt_contact *rows);

static inline bool gt_is_large(const gt_draft *draft, const gt_view *view) {
    return gt_view_traffic(view) >= draft->lane->ctx->settings.large * gt_dtype_size(view->type);
}

/* ---- groups.c ---- */

void gt_plan_group(gt_draft *draft);

/* Whether some third group runs after `first` and before `second`. */
bool gt_group_is_between(const gt_draft *draft, const gt_group *first, const gt_group *second);

/* Whether it reduces a whole tensor to one number. */
bool gt_group_has_total(const gt_draft *draft, const gt_group *group);

/* Moves all of b's tasks into a. No third group may be between them. */
void gt_group_absorb(gt_draft *draft, gt_group *a, gt_group *b);

/* The back end's row for a prologue that gives this operand of an anchor, or NULL. */
const gt_fusion *gt_prologue_for(const gt_draft *draft, const gt_contact *input);

/* ---- stores.c ---- */

/* Stores the values that cannot, or should not, be done without. May be called again after more
 * have been marked as stored. */
void gt_plan_choose_stores(gt_draft *draft);

/* Whether a stored result follows cheaply from one tensor that stays as it is. */
bool gt_plan_derive(const gt_draft *draft, const gt_contact *result, gt_deriving *out);

/* ---- feeders.c ---- */

/* Once the stores are final. */
void gt_plan_feed(gt_draft *draft);

/* ---- programs.c ---- */

/* The group's program. With `trial`, as it would be if every value were stored. False if it does
 * not fit, or the back end refuses it. */
bool gt_plan_program(const gt_draft *draft, const gt_group *group, bool trial, gt_program *out);

/* The input that the group's anchor gets from a prologue, or NULL. */
const gt_contact *gt_prologue_input(const gt_draft *draft, const gt_group *group);

/* The program that gives an anchor such an input, and does all the work of the tasks in `feeder`.
 * With none of those, the input is a value that is not stored. */
bool gt_plan_prologue(const gt_draft *draft, const gt_contact *input, const gt_set *feeder,
                      gt_program *out);

#endif
