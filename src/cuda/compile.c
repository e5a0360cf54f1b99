/* Compiling kernels with NVRTC. */
#include "cuda/compile.h"

#include <inttypes.h>
#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "system/disk_cache.h"

enum { MAX_ARCHITECTURES = 64 };

static int supported(int list[MAX_ARCHITECTURES]) {
    int count = 0;
    bool known = nvrtcGetNumSupportedArchs(&count) == NVRTC_SUCCESS && count <= MAX_ARCHITECTURES &&
                 nvrtcGetSupportedArchs(list) == NVRTC_SUCCESS;
    return known ? count : 0;
}

void gt_compiler_range(int *oldest, int *newest) {
    int list[MAX_ARCHITECTURES], count = supported(list);
    *oldest = count ? list[0] : 0;
    *newest = count ? list[count - 1] : 0;
}

/* A cubin runs on later cards of its own generation. Any other card gets PTX. */
static bool choose_target(int capability, char *option, size_t room) {
    int list[MAX_ARCHITECTURES], count = supported(list), best = capability;
    for (int i = 0; i < count; i++)
        best = list[i] <= capability ? list[i] : best;
    bool cubin = best / 10 == capability / 10;
    snprintf(option, room, "-arch=%s_%d", cubin ? "sm" : "compute", best);
    return cubin;
}

uint64_t gt_kernels_digest(void) {
    static _Atomic uint64_t known;
    uint64_t digest = known;
    for (int i = digest ? gt_embedded_count : 0; i < gt_embedded_count; i++)
        digest = gt_hash_bytes(digest, gt_embedded_texts[i], strlen(gt_embedded_texts[i]));
    known = digest;
    return digest;
}

static size_t image_offset(const char *symbol) { return (strlen(symbol) + 16) / 16 * 16; }

const char *gt_compiled_image(const char *compiled) { return compiled + image_offset(compiled); }

static gt_status fail_with_log(gt_context *ctx, nvrtcProgram program, nvrtcResult result,
                               const char *expression) {
    size_t size = 0;
    char *log =
        nvrtcGetProgramLogSize(program, &size) == NVRTC_SUCCESS ? calloc(1, size + 1) : NULL;
    if (log)
        nvrtcGetProgramLog(program, log);
    gt_set_error(ctx, "the kernel %s did not compile (%s): %s", expression,
                 nvrtcGetErrorString(result), log ? log : "");
    free(log);
    return GT_EDEVICE;
}

static gt_status build(gt_context *ctx, nvrtcProgram program, const char *expression,
                       const char *target, bool cubin, char **out, size_t *size) {
    const char *options[] = {target, "-std=c++17", "-default-device"}, *symbol = NULL;
    nvrtcResult result = nvrtcAddNameExpression(program, expression);
    if (result == NVRTC_SUCCESS)
        result = nvrtcCompileProgram(program, GT_COUNT(options), options);
    if (result == NVRTC_SUCCESS)
        result = nvrtcGetLoweredName(program, expression, &symbol);
    if (result == NVRTC_SUCCESS)
        result = (cubin ? nvrtcGetCUBINSize : nvrtcGetPTXSize)(program, size);
    if (result != NVRTC_SUCCESS)
        return fail_with_log(ctx, program, result, expression);
    *size += image_offset(symbol);
    if (!(*out = calloc(1, *size)))
        return gt_fail(ctx, GT_ENOMEM, "out of host memory");
    memcpy(*out, symbol, strlen(symbol));
    (cubin ? nvrtcGetCUBIN : nvrtcGetPTX)(program, *out + image_offset(symbol));
    return GT_OK;
}

gt_status gt_compile(gt_context *ctx, int capability, const char *source, const char *expression,
                     char **out) {
    char target[32], *key;
    bool cubin = choose_target(capability, target, sizeof target);
    int major = 0, minor = 0;
    nvrtcVersion(&major, &minor);
    if (asprintf(&key, "nvrtc %d.%d %s %" PRIx64 " %s\n%s", major, minor, target,
                 gt_kernels_digest(), expression, source) < 0)
        return gt_fail(ctx, GT_ENOMEM, "out of host memory");
    size_t size = 0;
    gt_status status = GT_OK;
    nvrtcProgram program;
    if ((*out = gt_cache_read(key, &size))) {
        /* compiled before */
    } else if (nvrtcCreateProgram(&program, source, "kernel.cu", gt_embedded_count,
                                  gt_embedded_texts, gt_embedded_names) != NVRTC_SUCCESS) {
        status = gt_fail(ctx, GT_EDEVICE, "NVRTC could not start on the kernel %s", expression);
    } else {
        status = build(ctx, program, expression, target, cubin, out, &size);
        nvrtcDestroyProgram(&program);
        if (status == GT_OK)
            gt_cache_write(key, *out, size);
    }
    free(key);
    return status;
}
