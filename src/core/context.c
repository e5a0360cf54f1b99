/* Error messages, and the clock. */
#include "core/context.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

void gt_set_error(gt_context *ctx, const char *format, ...) {
    char message[sizeof ctx->error];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    memcpy(ctx->error, message, strlen(message) + 1);
}

gt_status gt_fail_index(gt_context *ctx, const char *op, const char *what, double value,
                        int64_t limit) {
    return gt_fail(ctx, GT_EINVAL, "%s: %s %.17g is out of range 1 to %lld%s", op, what, value,
                   (long long)limit, value == 0 ? " (they count from 1)" : "");
}

gt_text gt_device_text(const gt_device *device) {
    gt_text out = {"the CPU"};
    if (device->index > 0)
        snprintf(out.text, sizeof out.text, "device %d", device->index);
    return out;
}

double gt_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}
