/* threads.Mutex and threads.Condition. They are not pthread's own, since those cannot be waited for
 * in a way that Ctrl-C ends, and misusing them is undefined. */
#include "modules/threads/threads.h"

typedef struct {
    gt_shared base;
    bool locked;
    pthread_t owner;
} mutex;

/* Lives on the stack of the thread that waits. */
typedef struct sleeper {
    struct sleeper *next;
    bool woken;
} sleeper;

typedef struct {
    gt_shared base;
    sleeper *first;
} condition;

static const gt_shared_kind mutex_kind = {"threads.Mutex", sizeof(mutex)};
static const gt_shared_kind condition_kind = {"threads.Condition", sizeof(condition)};

static bool is_mine(const mutex *m) { return m->locked && pthread_equal(m->owner, pthread_self()); }

static void acquire(mutex *m, gt_waiting *waiting) {
    while (m->locked)
        if (!gt_waiting_sleep(waiting, &m->base))
            return;
    m->locked = true;
    m->owner = pthread_self();
}

static void release(mutex *m) {
    m->locked = false;
    pthread_cond_signal(&m->base.changed);
}

static int l_lock(lua_State *L) {
    mutex *m = gt_shared_check(L, 1, &mutex_kind);
    lua_settop(L, 1);
    gt_waiting waiting = gt_waiting_start(L, 2);
    pthread_mutex_lock(&gt_shared_lock);
    bool again = is_mine(m);
    if (!again)
        acquire(m, &waiting);
    pthread_mutex_unlock(&gt_shared_lock);
    if (again)
        gtrun_error(L, "Mutex:lock: this thread already holds the mutex, and would wait for ever");
    gt_waiting_check(L, &waiting);
    return 0;
}

static int l_unlock(lua_State *L) {
    mutex *m = gt_shared_check(L, 1, &mutex_kind);
    gtl_hand_off(L);
    pthread_mutex_lock(&gt_shared_lock);
    bool locked = m->locked;
    release(m);
    pthread_mutex_unlock(&gt_shared_lock);
    if (!locked)
        gtrun_error(L, "Mutex:unlock: the mutex is not locked");
    return 0;
}

void gt_unlock_held(void) {
    pthread_mutex_lock(&gt_shared_lock);
    for (gt_shared *object = gt_shared_all; object; object = object->next)
        if (object->kind == &mutex_kind && is_mine((mutex *)object))
            release((mutex *)object);
    pthread_mutex_unlock(&gt_shared_lock);
}

static int l_unlock_held(lua_State *L) {
    (void)L;
    gt_unlock_held();
    return 0;
}

/* Where the list of sleepers points at `wanted`. NULL finds its end. */
static sleeper **link_to(condition *c, const sleeper *wanted) {
    sleeper **link = &c->first;
    while (*link != wanted)
        link = &(*link)->next;
    return link;
}

static void sleep_until_woken(condition *c, gt_waiting *waiting) {
    sleeper self = {0};
    *link_to(c, NULL) = &self;
    while (!self.woken && gt_waiting_sleep(waiting, &c->base))
        continue;
    *link_to(c, &self) = self.next;
}

static int l_wait(lua_State *L) {
    condition *c = gt_shared_check(L, 1, &condition_kind);
    mutex *m = gt_shared_check(L, 2, &mutex_kind);
    lua_settop(L, 2);
    gtl_hand_off(L);
    gt_waiting waiting = gt_waiting_start(L, 3);
    pthread_mutex_lock(&gt_shared_lock);
    bool held = is_mine(m);
    if (held) {
        release(m);
        sleep_until_woken(c, &waiting);
        acquire(m, &waiting);
    }
    pthread_mutex_unlock(&gt_shared_lock);
    if (!held)
        gtrun_error(L, "Condition:wait: this thread must lock the mutex first");
    gt_waiting_check(L, &waiting);
    return 0;
}

static int wake(lua_State *L, bool all) {
    condition *c = gt_shared_check(L, 1, &condition_kind);
    gtl_hand_off(L);
    pthread_mutex_lock(&gt_shared_lock);
    for (sleeper *s = c->first; s; s = s->next) {
        bool fresh = !s->woken;
        s->woken = true;
        if (fresh && !all)
            break;
    }
    pthread_cond_broadcast(&c->base.changed);
    pthread_mutex_unlock(&gt_shared_lock);
    return 0;
}

static int l_signal(lua_State *L) { return wake(L, false); }
static int l_broadcast(lua_State *L) { return wake(L, true); }
static int l_new_mutex(lua_State *L) { return gt_shared_construct(L, &mutex_kind); }
static int l_new_condition(lua_State *L) { return gt_shared_construct(L, &condition_kind); }

void gt_open_locks(lua_State *L) {
    gt_shared_new_class(L, &mutex_kind, (luaL_Reg[]){{"lock", l_lock}, {"unlock", l_unlock}, {0}});
    gt_shared_new_class(
        L, &condition_kind,
        (luaL_Reg[]){{"wait", l_wait}, {"signal", l_signal}, {"broadcast", l_broadcast}, {0}});
    lua_pop(L, 2);
    luaL_setfuncs(L,
                  (luaL_Reg[]){{"Mutex", l_new_mutex},
                               {"Condition", l_new_condition},
                               {"unlock_held", l_unlock_held},
                               {0}},
                  0);
}
