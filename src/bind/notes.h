/* Notes: Lua values written down as words, so that those of a later call can be compared with them,
 * or made again from them. bind/trail.h is the user.
 *
 * A tensor is noted by its geometry, and not by what changes from one call to the next:
 *
 *  - Its storage is a number. Those that a call *meets* are numbered in the order in which it does,
 *    so a later call may bring others, as long as they alias one another in the same way. Those
 *    that are *kept* belong to the tape, and are the same in every call.
 *  - Its offset counts from that of the first tensor that was met in its storage.
 *  - Its label counts from the last one before the call.
 *  - A tensor object that occurs twice in one list of values is noted as such.
 *
 * Plain tables and lists of sizes are noted by their contents, and the rest by identity. */
#ifndef GT_BIND_NOTES_H
#define GT_BIND_NOTES_H

#include "bind/bind.h"

typedef struct {
    gt_storage *storage; /* has a reference; NULL until this call has met it */
    int64_t origin;
    bool kept;
} gtl_noted_memory;

typedef struct {
    gt_tensor *tensor;
    int at; /* where its view is written */
} gtl_noted_object;

/* Starts as zeros. A Lua table, the *anchors*, goes with it. That holds the objects and whatever is
 * noted by identity, and finds a storage's number. */
typedef struct {
    int64_t *words;
    gtl_noted_memory *memories;
    gtl_noted_object *objects; /* a stack: the tensors of the lists that are in hand */
    int word_count, word_room, memory_count, memory_room, object_count, object_room;
    int next_memory;  /* none before it is still to be met */
    int most_objects; /* that the anchors hold */
    int64_t last_label;
} gtl_notes;

typedef enum {
    GTL_PEN_WRITES,
    GTL_PEN_READS,   /* and has found no difference so far */
    GTL_PEN_DIFFERS, /* or has met a value that cannot be noted; it only gathers objects now */
} gtl_pen_mode;

/* Goes over one call: its function and arguments, and then its outcome. */
typedef struct {
    lua_State *L;
    gtl_state *state;
    gtl_notes *notes;
    int anchors; /* a stack index */
    gtl_pen_mode mode;
    int at;     /* the next word to read */
    int floor;  /* the first of the objects that are this call's */
    bool keeps; /* a storage that is new to the notes is the tape's */
    /* The tensors that it makes are used again by the next pen, and no Lua code may see them. */
    bool lends;
} gtl_pen;

/* Makes room for one more item in an array that has `count`, and returns the array. */
void *gtl_notes_grow(lua_State *L, void *items, int count, int *room, size_t size);

/* Writes the values from a stack index to the top, or compares them. */
void gtl_pen_values(gtl_pen *pen, int first);

/* Likewise for an outcome: what has become of the arguments' tensors, and then the results. */
void gtl_pen_outcome(gtl_pen *pen, int first);

/* Pushes what gtl_pen_values wrote, and returns how many. */
int gtl_pen_push_values(gtl_pen *pen);

/* Changes the arguments' tensors as the noted call did, and pushes its results likewise. The pen
 * differs afterwards if a tensor that the call left alone is not what it was then. */
int gtl_pen_push_outcome(gtl_pen *pen);

/* Ends the pen's call. */
void gtl_pen_lift(gtl_pen *pen);

/* Lets go of the objects, and of the storages that were met. */
void gtl_notes_end_call(lua_State *L, gtl_notes *notes, int anchors);

/* Makes them zeros again. The anchors must go too. */
void gtl_notes_free(gtl_notes *notes);

#endif
