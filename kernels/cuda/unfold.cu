/* Patches of a few channels (kernels/unfold.h). Both tensors have fewer than 2^31 elements. */
#include "kernels/cuda/common.cuh"
#include "kernels/unfold.h"

/* With these sizes known, most divisions become multiplications. */
template <int C, int KH, int KW, int SH, int SW> GT_INLINE gt_geometry gt_known(gt_geometry g) {
    g.in_c = C, g.out_c = (C * KH * KW + 3) / 4 * 4;
    g.kernel_h = KH, g.kernel_w = KW, g.stride_h = SH, g.stride_w = SW;
    return g;
}

/* A thread writes four channels. */
template <int... SIZES>
__global__ void gt_unfold(float *patches, const float *images, gt_geometry given, gt_long count) {
    GT_KERNEL_START
    const gt_geometry g = gt_known<SIZES...>(given);
    GT_FOR_EACH(i, count) {
        unsigned pixel = (unsigned)i / (g.out_c / 4), line = pixel / g.out_w,
                 image = line / g.out_h;
        gt_pack<float, 4> pack;
        GT_UNROLL for (int j = 0; j < 4; j++) pack.at[j] =
            gt_patch_element(g, images + image * g.in_h * g.in_w * g.in_c, line % g.out_h,
                             pixel % g.out_w, (unsigned)i % (g.out_c / 4) * 4 + j);
        gt_store(patches + 4 * i, pack);
    }
}

/* A thread writes one element. */
template <int... SIZES>
__global__ void gt_fold(float *images, const float *patches, gt_geometry given, gt_long count) {
    GT_KERNEL_START
    const gt_geometry g = gt_known<SIZES...>(given);
    GT_FOR_EACH(i, count) {
        unsigned pixel = (unsigned)i / g.in_c, line = pixel / g.in_w, image = line / g.in_h;
        images[i] = gt_folded_element(g, patches + image * g.out_h * g.out_w * g.out_c,
                                      line % g.in_h, pixel % g.in_w, (unsigned)i % g.in_c);
    }
}
