/* How C code reports failure: it returns a status, and leaves the message in the context. */
#ifndef GT_CORE_STATUS_H
#define GT_CORE_STATUS_H

typedef struct gt_context gt_context;

typedef enum {
    GT_OK,
    GT_EINVAL,  /* the caller's arguments are wrong */
    GT_ENOMEM,  /* host or device memory ran out */
    GT_EDEVICE, /* a device or one of its libraries failed */
    GT_EIO,
} gt_status;

/* Stores the message. Its arguments may point into the previous message. */
void gt_set_error(gt_context *ctx, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Stores the message and evaluates to status. */
#define gt_fail(ctx, status, ...) (gt_set_error(ctx, __VA_ARGS__), (status))

#define GT_TRY(call)                                                                               \
    do {                                                                                           \
        gt_status gt_tried = (call);                                                               \
        if (gt_tried != GT_OK)                                                                     \
            return gt_tried;                                                                       \
    } while (0)

#define GT_COUNT(array) ((int)(sizeof(array) / sizeof *(array)))
#define GT_MIN(a, b) ((a) < (b) ? (a) : (b))
#define GT_MAX(a, b) ((a) > (b) ? (a) : (b))
#define GT_CEIL_DIV(a, b) (((a) + (b)-1) / (b))

#endif
