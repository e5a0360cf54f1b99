/* Matching a call's arguments against declared signatures. */
#include "bind/signature.h"

#include <stdlib.h>
#include <string.h>

#include "bind/trace.h"
#include "bind/trail.h"

enum {
    IS_TENSOR = 1 << 0,
    IS_NUMBER = 1 << 1,
    IS_BOOLEAN = 1 << 2,
    IS_STRING = 1 << 3,
    IS_TABLE = 1 << 4,
    IS_SIZES = 1 << 5,
    IS_GENERATOR = 1 << 6,
    IS_NIL = 1 << 7,
};

enum { MAX_ARGUMENTS = 32 };

typedef struct {
    char letter;
    bool optional, result;
    uint8_t accepts;
    float fallback;
} token;

typedef struct {
    gtl_handler *handler;
    int variant, count;
    token tokens[GTL_MAX_TOKENS];
    /* The last call that this form took, so that a loop need not match it again. */
    uint64_t last_key;
    uint8_t last_place[GTL_MAX_TOKENS];
    const char *name, *signature; /* as declared, for the tracer */
} form;

/* The upvalue of one Lua function. */
typedef struct {
    gtl_state *state;
    const char *name;
    bool method;
    int count;
    form forms[];
} overloads;

typedef struct {
    int count;
    uint8_t kinds[MAX_ARGUMENTS + 1]; /* by stack index */
    gt_tensor *tensors[MAX_ARGUMENTS + 1];
    uint8_t place[GTL_MAX_TOKENS]; /* each token's argument, or 0 */
    bool labelled;                 /* some tensor is a traced value */
    uint64_t key;                  /* the count and the kinds, or 0 if they do not fit */
} arguments;

static const struct {
    char letter;
    uint8_t accepts;
    const char *word;
} letters[] = {
    {'R', IS_TENSOR, "result"},       {'r', IS_TENSOR, "result"},
    {'B', IS_TENSOR, "result"},       {'I', IS_TENSOR, "indices"},
    {'W', IS_TENSOR, "tensor"},       {'T', IS_TENSOR, "tensor"},
    {'S', IS_TENSOR, "tensor"},       {'n', IS_NUMBER, "number"},
    {'i', IS_NUMBER, "integer"},      {'d', IS_NUMBER, "dimension"},
    {'b', IS_BOOLEAN, "boolean"},     {'s', IS_STRING, "string"},
    {'t', IS_TABLE, "table"},         {'z', IS_NUMBER | IS_SIZES, "sizes..."},
    {'G', IS_GENERATOR, "generator"}, {'P', IS_TENSOR, "pivots"},
};

static int letter_index(char letter) {
    int i = 0;
    while (i < GT_COUNT(letters) - 1 && letters[i].letter != letter)
        i++;
    return i;
}

/* Not strtof, which would stop at the point under a host's locale with decimal commas. */
static float parse_default(const char *text) {
    char *end;
    double value = (double)labs(strtol(text, &end, 10)), unit = 1;
    for (end += *end == '.'; *end >= '0' && *end <= '9'; end++)
        value += (*end - '0') * (unit /= 10);
    return (float)(*text == '-' ? -value : value);
}

static void parse(form *out, const gtl_binding *binding, bool method) {
    *out = (form){binding->handler, binding->variant, .name = binding->name,
                  .signature = binding->signature};
    for (const char *at = binding->signature; *at; at += *at == ' ') {
        char letter = *at++;
        token *next = &out->tokens[out->count++];
        *next = (token){letter, strchr(method ? "rBIPGS" : "rBIPGR", letter) != NULL,
                        strchr("RrBIPW", letter) != NULL, letters[letter_index(letter)].accepts, 0};
        next->optional |= *at == '?' || *at == '=';
        if (*at == '=')
            next->fallback = parse_default(at + 1);
        at += strcspn(at, " ");
    }
}

static uint8_t plain_kind(lua_State *L, int index) {
    int type = lua_type(L, index);
    return type == LUA_TNUMBER          ? IS_NUMBER
           : type == LUA_TBOOLEAN       ? IS_BOOLEAN
           : type == LUA_TNIL           ? IS_NIL
           : type == LUA_TTABLE         ? IS_TABLE
           : type == LUA_TSTRING        ? IS_STRING | (lua_isnumber(L, index) ? IS_NUMBER : 0)
           : gtl_is_sizes(L, index)     ? IS_SIZES
           : gtl_to_generator(L, index) ? IS_GENERATOR
                                        : 0;
}

/* Trailing nils do not count. */
static void classify(lua_State *L, arguments *args) {
    int top = lua_gettop(L);
    memset(args->place, 0, sizeof args->place);
    uint64_t key = 1;
    args->count = 0;
    args->labelled = false;
    for (int i = 1; i <= top; i++) {
        gt_tensor *tensor = gtl_to_tensor(L, i);
        uint8_t kind = tensor ? IS_TENSOR : plain_kind(L, i);
        key = key << 8 | kind;
        args->labelled |= tensor && tensor->label;
        args->count = kind == IS_NIL ? args->count : i;
        if (i <= MAX_ARGUMENTS) {
            args->tensors[i] = tensor;
            args->kinds[i] = kind;
        }
    }
    args->key = top < (int)sizeof key ? key : 0;
}

/* An optional token takes its argument if the rest then still matches. */
static bool match(const form *f, int at, arguments *args, int index) {
    for (; at < f->count; at++) {
        const token *t = &f->tokens[at];
        uint8_t kind = index <= args->count ? args->kinds[index] : 0;
        args->place[at] = kind & t->accepts ? index : 0;
        int next = index + 1;
        while (t->letter == 'z' && kind & IS_NUMBER && next <= args->count &&
               args->kinds[next] & IS_NUMBER)
            next++;
        if (!t->optional) {
            if (!args->place[at])
                return false;
            index = next;
        } else if (kind & (t->accepts | IS_NIL) && match(f, at + 1, args, next)) {
            return true;
        } else {
            args->place[at] = 0;
        }
    }
    return index > args->count;
}

/* For a function that takes a number, and was given a second tensor. */
static const char *twin_hint(const char *name) {
    static const char *const hints[][2] = {
        {"div", "; torch.cdiv(x, y) divides element by element"},
        {"mul", "; torch.cmul(x, y) multiplies element by element"},
        {"pow", "; torch.cpow(x, y) works element by element"},
        {"remainder", "; torch.cremainder(x, y) works element by element"},
        {"fmod", "; torch.cfmod(x, y) works element by element"},
    };
    for (int i = 0; i < GT_COUNT(hints); i++)
        if (strcmp(name, hints[i][0]) == 0)
            return hints[i][1];
    return "";
}

static _Noreturn void fail_forms(lua_State *L, const overloads *all, int count) {
    luaL_Buffer text;
    luaL_buffinit(L, &text);
    for (int i = 0; i < all->count; i++) {
        luaL_addstring(&text, i ? " or (" : "(");
        for (int j = 0; j < all->forms[i].count; j++) {
            const token *t = &all->forms[i].tokens[j];
            luaL_addstring(&text, j ? (t->optional ? ", [" : ", ") : t->optional ? "[" : "");
            luaL_addstring(&text, letters[letter_index(t->letter)].word);
            luaL_addstring(&text, t->optional ? "]" : "");
        }
        luaL_addchar(&text, ')');
    }
    luaL_addstring(&text, ", got (");
    for (int i = 1; i <= GT_MIN(count, MAX_ARGUMENTS); i++) {
        gt_text what = gtl_describe(L, i);
        luaL_addstring(&text, i > 1 ? ", " : "");
        luaL_addstring(&text, what.text + (strncmp(what.text, "a ", 2) == 0 ? 2 : 0));
    }
    luaL_pushresult(&text);
    gtl_fail(L, "%s: invalid arguments: expected %s)%s", all->name, lua_tostring(L, -1),
             count > 1 && gtl_to_tensor(L, count - 1) && gtl_to_tensor(L, count)
                 ? twin_hint(all->name)
                 : "");
}

/* Pushes the result that the caller left out. */
static gt_tensor *push_result(gtl_call *call, const arguments *args, char letter) {
    gt_dtype type = call->state->default_type;
    bool cuda = call->state->default_cuda;
    for (int i = args->count; i >= 1; i--) {
        if (args->tensors[i]) {
            type = args->tensors[i]->type;
            cuda = args->tensors[i]->cuda;
        }
    }
    return gtl_push_tensor(call->L, call->state,
                           letter == 'B'   ? GT_U8
                           : letter == 'I' ? GT_I64
                           : letter == 'P' ? GT_I32
                                           : type,
                           cuda);
}

static void take_plain(gtl_call *call, const token *t, int place, int *numbers, int *integers) {
    lua_State *L = call->L;
    if (t->letter == 'n') {
        call->k[(*numbers)++] =
            place ? gtl_check_scalar(L, place, call->name) : gt_real(t->fallback);
    } else if (t->letter == 'i' || t->letter == 'd') {
        int64_t value = place ? gtl_check_whole(L, place, call->name) : (int64_t)t->fallback;
        if (t->letter == 'd' && place && value < 1)
            gtl_fail(L, "%s: dimension %" PRId64 " is out of range: they count from 1", call->name,
                     value);
        call->n[(*integers)++] = value - (t->letter == 'd');
    } else if (t->letter == 'b') {
        call->n[(*integers)++] = place ? lua_toboolean(L, place) : t->fallback != 0;
    } else if (t->letter == 'z') {
        call->dim = place ? gtl_check_sizes(L, place, call->name, call->size) : 0;
    } else if (t->letter == 'G') {
        call->generator = place ? gtl_to_generator(L, place) : &call->ctx->generator;
    } else {
        call->n[(*integers)++] = place;
    }
}

char gtl_check_option(const gtl_call *call, int i, const char *pair) {
    const char *text = call->n[i] ? lua_tostring(call->L, (int)call->n[i]) : NULL;
    if (text && (strlen(text) != 1 || !strchr(pair, *text)))
        gtl_fail(call->L, "%s: expected '%c' or '%c' as an option, got '%.40s'", call->name,
                 pair[0], pair[1], text);
    return *(text ? text : pair);
}

static int run_form(gtl_call *call, const form *f, const arguments *args) {
    lua_State *L = call->L;
    int results[GT_MAX_OPERANDS], result_count = 0, numbers = 0, integers = 0, count = 0;
    gt_tensor before[GT_MAX_OPERANDS];
    for (int i = 0; i < f->count; i++)
        if (f->tokens[i].accepts != IS_TENSOR)
            take_plain(call, &f->tokens[i], args->place[i], &numbers, &integers);
    for (int i = 0; i < f->count; i++) {
        const token *t = &f->tokens[i];
        if (t->accepts != IS_TENSOR)
            continue;
        int place = args->place[i] ? args->place[i] : t->letter == 'S';
        /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): a match has these arguments */
        gt_tensor *tensor = place ? args->tensors[place] : NULL;
        if (t->result && (tensor || t->letter != 'W')) {
            call->result_given = result_count ? call->result_given : tensor != NULL;
            tensor = tensor ? tensor : push_result(call, args, t->letter);
            results[result_count++] = place ? place : lua_gettop(L);
        } else if (tensor && (t->letter != 'S' || count != 1 || tensor != call->t[0])) {
            for (int r = 0; r < result_count; r++)
                if (results[r] <= args->count && args->tensors[results[r]] == tensor)
                    tensor = memcpy(&before[count], tensor, sizeof *tensor);
        }
        call->t[count++] = tensor;
    }
    call->tensor_count = count;
    gtl_check(L, call->state, f->handler(call));
    if (call->answers)
        return call->answers;
    for (int i = 0; i < result_count; i++)
        lua_pushvalue(L, results[i]);
    return result_count;
}

/* `torch.zeros(3, "torch.FloatTensor")`: where there is no tensor, a last argument may name the
 * result's class. Turns the call into one that is given such a result. */
static bool take_class_name(lua_State *L, const overloads *all, arguments *args) {
    if (args->count < 1 || args->count > MAX_ARGUMENTS || args->kinds[args->count] != IS_STRING ||
        all->forms[0].tokens[0].letter != 'R' ||
        memchr(args->kinds + 1, IS_TENSOR, (size_t)args->count))
        return false;
    for (int i = 0; i < 2 * GT_DTYPE_COUNT; i++) {
        gt_dtype type = (gt_dtype)(i / 2);
        if (strcmp(lua_tostring(L, args->count), gt_class_text(type, i % 2, "Tensor").text) == 0) {
            lua_settop(L, args->count - 1);
            gtl_push_tensor(L, gtl_get_state(L), type, i % 2);
            lua_insert(L, 1);
            classify(L, args);
            return true;
        }
    }
    return false;
}

/* The first form that takes the arguments, whose places it fills in. */
static const form *choose_form(lua_State *L, overloads *all, arguments *args) {
    for (const form *f = all->forms; args->key && f < all->forms + all->count; f++) {
        if (f->last_key == args->key) {
            memcpy(args->place, f->last_place, sizeof args->place);
            return f;
        }
    }
    for (form *f = all->forms; args->count <= MAX_ARGUMENTS && f < all->forms + all->count; f++) {
        if (match(f, 0, args, 1)) {
            f->last_key = args->key;
            memcpy(f->last_place, args->place, (size_t)f->count);
            return f;
        }
    }
    if (!take_class_name(L, all, args))
        fail_forms(L, all, args->count);
    return choose_form(L, all, args);
}

static const form *first_match(const overloads *all, arguments *args) {
    for (const form *f = all->forms; args->count <= MAX_ARGUMENTS && f < all->forms + all->count;
         f++)
        if (match(f, 0, args, 1))
            return f;
    return NULL;
}

/* While tracing, a reduction gives a tensor where Torch7 gives a number, and the call must mean
 * what it would with the number: x:add(s, y) is x + s y. Any other one-element tensor may take a
 * number's place if the call makes no sense otherwise. */
static const form *choose_traced_form(lua_State *L, overloads *all, arguments *args) {
    arguments numbers = *args, either = *args;
    int tensors = 0, stand_ins = 0;
    for (int i = 1; i <= GT_MIN(args->count, MAX_ARGUMENTS); i++) {
        const gt_tensor *t = args->tensors[i];
        bool self = all->method && i == 1, stand_in = t && !self && gtl_stands_for_number(t);
        numbers.kinds[i] = stand_in ? IS_NUMBER : numbers.kinds[i];
        either.kinds[i] |= t && !self && gt_tensor_count(t) == 1 ? IS_NUMBER : 0;
        stand_ins += stand_in;
        tensors += t && !stand_in;
    }
    arguments *tries[] = {&numbers, args, &either};
    for (int i = stand_ins && tensors ? 0 : 1; i < GT_COUNT(tries); i++) {
        const form *f = first_match(all, tries[i]);
        if (f) {
            memmove(args->place, tries[i]->place, sizeof args->place);
            return f;
        }
    }
    return choose_form(L, all, args);
}

/* Hands the call to the tracer, with one argument for each letter of the signature. */
static int trace_form(lua_State *L, overloads *all, arguments *args) {
    const form *f = choose_traced_form(L, all, args);
    int given = lua_gettop(L);
    luaL_checkstack(L, GTL_MAX_TOKENS + MAX_ARGUMENTS, NULL);
    gtl_push_trace_call(L, all->state, f->name, f->signature);
    for (int i = 0; i < f->count; i++) {
        const token *t = &f->tokens[i];
        int place = args->place[i] ? args->place[i] : t->letter == 'S';
        if (place)
            lua_pushvalue(L, place);
        else if (t->letter == 'n' || t->letter == 'i' || t->fallback != 0)
            t->fallback == (float)(int)t->fallback ? lua_pushinteger(L, (int)t->fallback)
                                                   : lua_pushnumber(L, t->fallback);
        else
            lua_pushnil(L);
        while (t->letter == 'z' && place++ < args->count)
            lua_pushvalue(L, place);
    }
    return gtl_trail_stage(L, all->state, given + 1);
}

static int l_overloaded(lua_State *L) {
    overloads *all = lua_touserdata(L, lua_upvalueindex(2));
    if (all->state->hears_effects && all->state->tracing != GTL_TRACE_ON)
        return gtl_trail_effect(L);
    arguments args;
    classify(L, &args);
    if (all->state->tracing == GTL_TRACE_ON)
        return trace_form(L, all, &args);
    if (args.labelled && all->state->tracing == GTL_TRACE_OFF)
        gtl_fail_expired(L, all->name);
    const form *f = choose_form(L, all, &args);
    gtl_call call;
    call.L = L;
    call.state = all->state;
    call.ctx = call.state->ctx;
    if (!call.ctx)
        gtl_get_state(L); /* raises */
    call.name = all->name;
    call.variant = f->variant;
    call.answers = 0;
    call.result_given = false;
    static const gt_scalar zeros[GT_MAX_SCALARS]; /* a memset this long becomes a slow `rep` */
    memcpy(call.k, zeros, sizeof call.k);
    return run_form(&call, f, &args);
}

typedef enum { FUNCTION, METHOD, LAYER } home;

/* The name without its prefix, or NULL if the binding does not belong there. */
static const char *name_in(const char *name, home where) {
    static const char *const prefixes[] = {"torch.", ":", "nn."};
    for (int i = 0; i < GT_COUNT(prefixes); i++)
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return i == (int)where ? name + strlen(prefixes[i]) : NULL;
    return where == LAYER || !*name ? NULL : name;
}

static void register_in(lua_State *L, const gtl_module *module, const gtl_binding *bindings,
                        int count, home where) {
    int table = where == FUNCTION ? module->torch : where == METHOD ? module->methods : module->nn;
    for (int i = 0; i < count; i++) {
        const char *name = name_in(bindings[i].name, where);
        if (!name)
            continue;
        /* Forms that this name has already, from its neighbours or from another file, go first. */
        const overloads *old = NULL;
        if (lua_getfield(L, table, name) == LUA_TFUNCTION &&
            lua_tocfunction(L, -1) == l_overloaded) {
            lua_getupvalue(L, -1, 2);
            old = lua_touserdata(L, -1);
            lua_pop(L, 1);
        }
        int known = old ? old->count : 0;
        lua_pushlightuserdata(L, module->state);
        overloads *all = lua_newuserdatauv(L, sizeof *all + (size_t)(known + 1) * sizeof(form), 0);
        all->state = module->state;
        all->name = name;
        all->method = where == METHOD;
        all->count = known + 1;
        if (old)
            memcpy(all->forms, old->forms, (size_t)known * sizeof(form));
        parse(&all->forms[known], &bindings[i], where == METHOD);
        lua_pushcclosure(L, l_overloaded, 2);
        lua_setfield(L, table, name);
        lua_pop(L, 1);
    }
}

void gtl_register(lua_State *L, const gtl_module *module, const gtl_binding *bindings, int count) {
    for (home where = FUNCTION; where <= LAYER; where++)
        register_in(L, module, bindings, count, where);
}
