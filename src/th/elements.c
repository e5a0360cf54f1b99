/* What reads and writes elements: the walk behind TH_TENSOR_APPLY, copies, and torch's maths. */
#include <cblas.h>

#include "th.h"

void *th_first_run(th_cursor *cursor, const th_tensor *t, int dim) {
    *cursor = (th_cursor){.width = th_width(t->kind), .run = th_data(t)};
    int along = dim >= 0 ? dim : t->nDimension - 1, outer = t->nDimension;
    if (along < 0)
        return NULL;
    long length = t->size[along];
    cursor->stride = t->stride[along];
    /* A run takes in the dimensions before it for as long as its elements stay evenly spaced. */
    if (dim < 0)
        for (outer = along; outer > 0 && t->stride[outer - 1] == length * cursor->stride; outer--)
            length *= t->size[outer - 1];
    for (int d = 0; d < outer; d++) {
        if (d == along)
            continue;
        cursor->size[cursor->dim] = t->size[d];
        cursor->step[cursor->dim++] = t->stride[d] * cursor->width;
    }
    cursor->left = cursor->size[cursor->dim] = length;
    return cursor->run;
}

/* After the last run comes the first again. */
void *th_next_run(th_cursor *cursor) {
    cursor->left = cursor->size[cursor->dim];
    for (int d = cursor->dim - 1; d >= 0; d--) {
        if (++cursor->index[d] < cursor->size[d])
            return cursor->run += cursor->step[d];
        cursor->index[d] = 0;
        cursor->run -= (cursor->size[d] - 1) * cursor->step[d];
    }
    return cursor->run;
}

ptrdiff_t th_check_pair(const th_tensor *a, const th_tensor *b, int dim) {
    if (dim < 0 && th_count(a) != th_count(b))
        THError("inconsistent tensor size: %td elements and %td", th_count(a), th_count(b));
    if (dim < 0)
        return th_count(a);
    bool fit = th_current(a)->nDimension == th_current(b)->nDimension;
    for (int d = 0; fit && d < a->nDimension; d++)
        fit = d == dim || a->size[d] == b->size[d];
    if (!fit)
        THError("inconsistent tensor sizes, outside dimension %d", dim + 1);
    return th_count(a) / a->size[th_check_dim(a, dim)];
}

void th_copy(th_tensor *to, const th_tensor *from) {
    if (to->kind != from->kind || to->kind >= TH_CUDA) {
        th_torch(":copy", "TT", to, from);
        return;
    }
    /* Loops on OpenMP's threads make such copies, which should not queue up for Lua. */
    ptrdiff_t left = th_check_pair(to, from, -1);
    th_cursor writing, reading;
    char *target = th_first_run(&writing, to, -1), *source = th_first_run(&reading, from, -1);
    long width = writing.width;
    while (left > 0) {
        long count =
            writing.stride == 1 && reading.stride == 1 ? THMin(writing.left, reading.left) : 1;
        memmove(target, source, (size_t)(count * width));
        left -= count;
        target = (writing.left -= count) ? target + count * writing.stride * width
                                         : th_next_run(&writing);
        source = (reading.left -= count) ? source + count * reading.stride * width
                                         : th_next_run(&reading);
    }
}

enum { MAX_ARGUMENTS = 8 };

typedef struct {
    const char *name, *letters;
    void *object[MAX_ARGUMENTS];
    long double number[MAX_ARGUMENTS], result;
} request;

static bool is_tensor(char letter) { return letter == 'R' || letter == 'T'; }

/* Pushes nothing for torch's own generator, which is NULL or torch._gen. */
static void push_generator(lua_State *L, const THGenerator *generator) {
    if (generator && !th_push_twin(L, generator))
        THError("expected a generator from luaT_checkudata, or torch._gen");
    if (generator && lua_isboolean(L, -1))
        lua_pop(L, 1);
}

static void push_argument(lua_State *L, char letter, void *object, long double number) {
    if (is_tensor(letter))
        th_push_view(L, object);
    else if (letter == 'g')
        push_generator(L, object);
    else if (letter == 'b')
        lua_pushboolean(L, number != 0);
    else if (fabsl(number) < 0x1p63L && number == truncl(number))
        lua_pushinteger(L, (lua_Integer)number);
    else
        lua_pushnumber(L, (lua_Number)number);
}

static void call_torch(lua_State *L, void *data) {
    request *r = data;
    int count = (int)strlen(r->letters), place[MAX_ARGUMENTS];
    for (int i = 0; i < count; i++) {
        push_argument(L, r->letters[i], r->object[i], r->number[i]);
        place[i] = lua_gettop(L);
    }
    int given = lua_gettop(L);
    luaL_checkstack(L, given + 1, NULL);
    if (r->name[0] == ':')
        lua_getfield(L, 1, r->name + 1);
    else
        th_push_torch(L, r->name);
    for (int i = 1; i <= given; i++)
        lua_pushvalue(L, i);
    lua_call(L, given, 1);
    r->result = lua_isinteger(L, -1)   ? (long double)lua_tointeger(L, -1)
                : lua_isboolean(L, -1) ? lua_toboolean(L, -1)
                                       : lua_tonumber(L, -1);
    /* The op is only queued, and may leave any layout. The module may hold pointers already. */
    for (int i = 0; i < count; i++) {
        th_tensor *t = r->object[i];
        if (r->letters[i] == 'R')
            th_read(L, place[i], t);
        else if (r->letters[i] == 'T' && t->kind >= TH_CUDA)
            gtrun_data(L, gtrun_to_tensor(L, place[i]));
    }
}

long double th_torch(const char *name, const char *letters, ...) {
    request r = {.name = name, .letters = letters};
    va_list arguments;
    va_start(arguments, letters);
    for (int i = 0; letters[i]; i++) {
        if (is_tensor(letters[i]) || letters[i] == 'g')
            r.object[i] = va_arg(arguments, void *);
        else if (letters[i] == 'n')
            r.number[i] = va_arg(arguments, long double);
        else
            r.number[i] = va_arg(arguments, int) + (letters[i] == 'd');
    }
    va_end(arguments);
    THCState *state = th_running ? th_running->state : NULL;
    for (int i = 0; letters[i]; i++) {
        const th_tensor *t = is_tensor(letters[i]) ? th_current(r.object[i]) : NULL;
        if (!state && t && t->storage)
            state = t->storage->state; /* on one of OpenMP's threads */
    }
    th_in_lua(state, call_torch, &r);
    return r.result;
}

static CBLAS_TRANSPOSE turning(char letter) {
    return letter == 'n' || letter == 'N' ? CblasNoTrans : CblasTrans;
}

void th_gemm(int kind, char turn_a, char turn_b, long m, long n, long k, double alpha,
             const void *a, long lda, const void *b, long ldb, double beta, void *c, long ldc) {
    CBLAS_TRANSPOSE ta = turning(turn_a), tb = turning(turn_b);
    /* TH let a matrix of one column have any stride. BLAS does not. */
    lda = THMax(lda, ta == CblasNoTrans ? m : k);
    ldb = THMax(ldb, tb == CblasNoTrans ? k : n);
    ldc = THMax(ldc, m);
    if ((m | n | k | lda | ldb | ldc) & ~(long)INT_MAX)
        THError("gemm: sizes and strides must be from 0 to %d", INT_MAX);
    if (kind == TH_Float)
        cblas_sgemm(CblasColMajor, ta, tb, (int)m, (int)n, (int)k, (float)alpha, a, (int)lda, b,
                    (int)ldb, (float)beta, c, (int)ldc);
    else
        cblas_dgemm(CblasColMajor, ta, tb, (int)m, (int)n, (int)k, alpha, a, (int)lda, b, (int)ldb,
                    beta, c, (int)ldc);
}
