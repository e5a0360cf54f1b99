/* The optimisers' formulas for one element. Included once for each arithmetic type, with `real`
 * and GT_REAL_NAME defined; compiled as C for the CPU and as CUDA C for the GPU. */
#ifndef GT_KERNELS_UPDATE_RULES
#define GT_KERNELS_UPDATE_RULES

/* The scalars k[0] and k[1] are always the step size and the weight decay. */
typedef enum {
    GT_RULE_SGD,     /* k[2] momentum, k[3] 1 - dampening */
    GT_RULE_ADAM,    /* k[2] beta1, k[3] beta2, k[4] epsilon, k[5] 1 - beta1, k[6] 1 - beta2 */
    GT_RULE_RMSPROP, /* k[2] alpha, k[3] 1 - alpha, k[4] epsilon */
    GT_RULE_ADAMW,   /* as Adam, but k[1] is the share of a parameter that a step takes away */
} gt_update_rule;

#define GT_RULE_HAS_SECOND(rule) ((rule) == GT_RULE_ADAM || (rule) == GT_RULE_ADAMW)

/* The gradient is divided by k[GT_UPDATE_LOSS_SCALE] first. */
enum { GT_UPDATE_LOSS_SCALE = 7 };

typedef enum {
    GT_UPDATE_DECAY = 1 << 0, /* as in Torch7, the decay is added into the gradient tensor */
    GT_UPDATE_MOMENTUM = 1 << 1,
    GT_UPDATE_NESTEROV = 1 << 2, /* which also leaves its direction in the gradient tensor */
} gt_update_flags;

#endif

#ifdef GT_REAL_NAME
/* `rate` and `decay` are the element's own factors on k[0] and k[1]. Returns the new parameter. */
GT_INLINE real GT_REAL_NAME(gt_update)(int rule, int flags, const real *k, real parameter,
                                       real *gradient, real *first, real *second, real rate,
                                       real decay) {
    real g = *gradient * (1 / k[GT_UPDATE_LOSS_SCALE]);
    if (flags & GT_UPDATE_DECAY)
        g += k[1] * decay * parameter;
    real direction = g;
    if (rule == GT_RULE_ADAMW)
        parameter -= k[1] * decay * parameter;
    if (GT_RULE_HAS_SECOND(rule)) {
        *first = k[2] * *first + k[5] * g;
        *second = k[3] * *second + k[6] * g * g;
        direction = *first / (sqrt(*second) + k[4]);
    } else if (rule == GT_RULE_RMSPROP) {
        *first = k[2] * *first + k[3] * g * g;
        direction = g / (sqrt(*first) + k[4]);
    } else if (flags & GT_UPDATE_MOMENTUM) {
        direction = *first = k[2] * *first + k[3] * g;
        if (flags & GT_UPDATE_NESTEROV)
            direction = g += k[2] * *first;
    }
    if (flags & (GT_UPDATE_DECAY | GT_UPDATE_NESTEROV))
        *gradient = g * k[GT_UPDATE_LOSS_SCALE];
    return parameter - k[0] * rate * direction;
}
#endif
