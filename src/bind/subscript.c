/* t[...] as a value and as a target: by number, by table of numbers and ranges, and by mask;
 * as a value also by a LongTensor of places in the first dimension. */
#include "bind/trace.h"
#include "bind/trail.h"
#include "door/transfer.h"
#include "door/watch.h"
#include "ops/pointwise.h"

/* An index from 1, or from -1 at the end, as one from 0. */
static int64_t place_of(lua_State *L, const gt_tensor *t, int dim, gt_scalar index, int shown) {
    int64_t size = t->size[dim], place = index.whole < 0 ? index.whole + size : index.whole - 1;
    if (place < 0 || place >= size)
        gtl_fail(L, "index %.17g is out of range 1 to %" PRId64 " in dimension %d", index.value,
                 size, shown + 1);
    return place;
}

static gt_scalar range_end(lua_State *L, int position, gt_scalar otherwise) {
    gt_scalar end = otherwise;
    if (lua_rawgeti(L, -1, position) != LUA_TNIL && !gtl_to_scalar(L, -1, &end))
        gtl_fail(L, "index: expected numbers in a range, got %s", gtl_describe(L, -1).text);
    lua_pop(L, 1);
    return end;
}

/* Narrows the view by the range on top of the stack: {}, {i} or {first, last}. */
static void apply_range(lua_State *L, gt_tensor *view, int dim, int shown) {
    if (lua_rawlen(L, -1) == 0)
        return;
    if (lua_rawlen(L, -1) > 2)
        gtl_fail(L,
                 "index: a range is {first, last}, with no step, but that of dimension %d has %d "
                 "entries; index(dimension, indices) takes any list of places",
                 shown + 1, (int)lua_rawlen(L, -1));
    gt_scalar start = range_end(L, 1, gt_whole(1)), end = range_end(L, 2, start);
    int64_t first = place_of(L, view, dim, start, shown), last = place_of(L, view, dim, end, shown);
    if (last < first)
        gtl_fail(L, "index: the range %.17g to %.17g in dimension %d runs backwards", start.value,
                 end.value, shown + 1);
    *view = gt_narrowed(view, dim, first, last - first + 1);
}

/* Applies the key at index 2, a table or a LongStorage. True if it names one element. */
static bool apply_list(lua_State *L, gt_tensor *view) {
    const gt_storage *list = gtl_to_storage(L, 2);
    int64_t count = list ? list->size : (int64_t)lua_rawlen(L, 2);
    if (count > view->dim)
        gtl_fail(L, "index: too many indices: got %" PRId64 " for a %s tensor", count,
                 gt_shape_text(view).text);
    int dims = view->dim, kept = 0;
    for (int i = 0; i < count; i++) {
        gt_scalar index;
        if (list)
            lua_pushinteger(L, ((const int64_t *)list->block->data)[i]);
        else
            lua_rawgeti(L, 2, i + 1);
        if (lua_istable(L, -1))
            apply_range(L, view, kept++, i);
        else if (gtl_to_scalar(L, -1, &index))
            *view = gt_selected(view, kept, place_of(L, view, kept, index, i));
        else
            gtl_fail(L, "index: expected a number or a range for dimension %d, got %s", i + 1,
                     gtl_describe(L, -1).text);
        lua_pop(L, 1);
    }
    return dims > 0 && count == dims && kept == 0;
}

static int64_t vector_position(lua_State *L, const gt_tensor *t) {
    gt_scalar index;
    gtl_to_scalar(L, 2, &index);
    if (t->dim == 0)
        gtl_fail(L, "index %.17g is out of range: the tensor is empty", index.value);
    return t->offset + place_of(L, t, 0, index, 0) * t->stride[0];
}

static void check_position(lua_State *L, const gt_tensor *t, int64_t position) {
    if (position >= t->storage->size)
        gtl_check(L, gtl_get_state(L), gt_tensor_check_bounds(gtl_context(L), "index", t));
}

static int get_element(lua_State *L, const gt_tensor *t, int64_t position) {
    check_position(L, t, position);
    gt_scalar value;
    gtl_state *state = gtl_get_state(L);
    if (state->tracing == GTL_TRACE_ON) {
        gt_tensor element = gt_storage_span(t->storage, position, 1);
        element.label = t->label;
        if (gtl_trace_view(L, "element", &element, 0)) /* the tracer gives a tensor or nothing */
            return 1;
        check_position(L, t, position);
    }
    if (state->hears_effects)
        gtl_trail_leave(L, state);
    gtl_check(L, state, gt_element_get(state->ctx, t->storage, position, &value));
    gtl_push_scalar(L, t->type, value);
    return 1;
}

static bool is_mask(lua_State *L, const gt_tensor *t) {
    const gt_tensor *mask = gtl_to_tensor(L, 2);
    return mask && (mask->type == GT_U8 || (mask->cuda && t->cuda && mask->type == t->type));
}

/* Calls a method of the class with the metamethod's arguments. */
static int forward_to(lua_State *L, const char *method, int results) {
    lua_getfield(L, lua_upvalueindex(2), method);
    lua_insert(L, 1);
    lua_call(L, lua_gettop(L) - 1, results);
    return results;
}

/* The usual case: a CPU vector, and a number at index 2 that is whole and in range. Gives the
 * element's position in the storage, or -1. */
static inline int64_t plain_position(lua_State *L, const gt_tensor *t) {
    if (!t || t->dim != 1 || t->cuda || t->storage->scales || t->label ||
        gtl_get_state(L)->tracing != GTL_TRACE_OFF)
        return -1;
    int64_t place = lua_tointegerx(L, 2, NULL) - 1, position = t->offset + place * t->stride[0];
    return place >= 0 && place < t->size[0] && position < t->storage->size ? position : -1;
}

/* Not inlined, so that the usual cases need no room for a view. */
__attribute__((noinline)) static int get_any(lua_State *L, int kind) {
    const gt_tensor *t = gtl_check_tensor(L, 1, "index");
    gt_tensor view;
    if (kind == LUA_TNUMBER) {
        int64_t position = vector_position(L, t);
        if (t->dim == 1)
            return get_element(L, t, position);
        view = gt_selected(t, 0, 0);
        view.offset = position;
    } else if (kind == LUA_TTABLE || gtl_is_sizes(L, 2)) {
        view = *t;
        if (apply_list(L, &view))
            return get_element(L, t, view.offset);
    } else if (gtl_to_tensor(L, 2) && gtl_to_tensor(L, 2)->type == GT_I64) {
        lua_pushinteger(L, 1);
        lua_insert(L, 2);
        return forward_to(L, "index", 1);
    } else if (is_mask(L, t)) {
        return forward_to(L, "maskedSelect", 1);
    } else if (gtl_to_tensor(L, 2) || gtl_to_storage(L, 2)) {
        gtl_fail(L, "index: expected a number, a table, a mask of bytes or a LongTensor, got %s",
                 gtl_describe(L, 2).text);
    } else {
        return 0;
    }
    gtl_push_view(L, gtl_get_state(L), &view);
    return 1;
}

int gtl_tensor_index(lua_State *L) {
    int kind = lua_type(L, 2);
    if (kind == LUA_TSTRING) {
        lua_rawget(L, lua_upvalueindex(2));
        return 1;
    }
    const gt_tensor *t = kind == LUA_TNUMBER ? gtl_to_tensor(L, 1) : NULL;
    int64_t position = plain_position(L, t);
    if (position < 0)
        return get_any(L, kind);
    gtl_push_element(L, t->type, t->storage->block->data, position);
    return 1;
}

static void set_element(lua_State *L, const gt_tensor *t, int64_t position, gt_scalar value) {
    check_position(L, t, position);
    gtl_state *state = gtl_get_state(L);
    gtl_check(L, state, gt_element_set(state->ctx, t->storage, position, value));
}

__attribute__((noinline)) static int set_any(lua_State *L, int kind) {
    const gt_tensor *t = gtl_check_tensor(L, 1, "index");
    gt_scalar value;
    bool number = gtl_to_scalar(L, 3, &value), traced = gtl_is_tracing(L);
    gt_tensor view;
    if (!traced && gtl_is_effect(L))
        gtl_trail_leave(L, gtl_get_state(L));
    if (kind == LUA_TNUMBER) {
        int64_t position = vector_position(L, t);
        if (number && t->dim == 1 && !traced) {
            set_element(L, t, position, value);
            return 0;
        }
        view = gt_selected(t, 0, 0);
        view.offset = position;
    } else if (kind == LUA_TTABLE || gtl_is_sizes(L, 2)) {
        view = *t;
        if (apply_list(L, &view) && number && !traced) {
            set_element(L, t, view.offset, value);
            return 0;
        }
    } else if (is_mask(L, t)) {
        const gt_tensor *source = gtl_to_tensor(L, 3);
        number |= source && gtl_stands_for_number(source);
        return forward_to(L, number ? "maskedFill" : "maskedCopy", 0);
    } else {
        gtl_fail(L, "index: expected a number, a table or a mask to assign through, got %s",
                 gtl_describe(L, 2).text);
    }
    const gt_tensor *source = gtl_to_tensor(L, 3);
    if (!number && !source)
        gtl_fail(L, "index: expected a number or a tensor to assign, got %s",
                 gtl_describe(L, 3).text);
    if (traced)
        return gtl_trace_view(L, "assign", &view, 3);
    if (source)
        gtl_check_unexpired(L, "index", source);
    gtl_state *state = gtl_get_state(L);
    gtl_check(L, state,
              source ? gt_copy(state->ctx, &view, source, false)
                     : gt_fill(state->ctx, &view, value));
    return 0;
}

int gtl_tensor_newindex(lua_State *L) {
    int kind = lua_type(L, 2);
    const gt_tensor *t = kind == LUA_TNUMBER ? gtl_to_tensor(L, 1) : NULL;
    int64_t position = plain_position(L, t);
    if (position >= 0 && !gt_is_watched(gtl_context(L), t->storage) &&
        gtl_store_element(L, 3, t->type, t->storage->block->data, position))
        return 0;
    return set_any(L, kind);
}
