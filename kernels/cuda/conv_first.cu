/* First layers in 16 bits, on the tensor cores: up to three channels, and up to 64 filters to a
 * block, in eights. A block walks over tiles of 16x16 output pixels, and keeps each tile's patch of
 * the input in shared memory, four channels to a pixel. Needs sm_80. */
#include "kernels/cuda/conv_thin.cu"

/* c (16x8) += a (16x16) b (16x8), spread over a warp as PTX's mma.m16n8k16 lays down. */
#define GT_MMA(T, name)                                                                            \
    GT_INLINE void gt_mma(T, float *c, uint4 a, uint2 b) {                                         \
        asm("mma.sync.aligned.m16n8k16.row.col.f32." name "." name ".f32 {%0, %1, %2, %3}, "       \
            "{%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                                        \
            : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])                                       \
            : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));                         \
    }
GT_MMA(gt_half, "f16")
GT_MMA(gt_bfloat, "bf16")

enum { GT_TILE = 16, GT_FILTERS = 64, GT_WARPS = GT_BLOCK / 32 };

template <int C, int R, int S, int STEP> struct gt_patches {
    static constexpr int QUADS = (S + 3) / 4; /* a row of the filter, in fours of pixels */
    static constexpr int HIGH = (GT_TILE - 1) * STEP + R, WIDE = (GT_TILE - 1) * STEP + 4 * QUADS;
    static constexpr int EACH = (HIGH * WIDE + GT_BLOCK - 1) / GT_BLOCK;

    const gt_conv_arguments &p;
    unsigned across, down, count; /* tiles */
    unsigned short ahead[EACH][3] = {};

    __device__ gt_patches(const gt_conv_arguments &p)
        : p(p), across((p.g.out_w + GT_TILE - 1) / GT_TILE),
          down((p.g.out_h + GT_TILE - 1) / GT_TILE), count(p.g.images * across * down) {}

    __device__ gt_long image(unsigned tile) const { return tile / across / down; }
    __device__ int top(unsigned tile) const { return tile / across % down * GT_TILE; }
    __device__ int left(unsigned tile) const { return tile % across * GT_TILE; }

    /* The thread's i-th pixel of a tile's patch. */
    GT_MEMBER void read(unsigned tile, int i, unsigned short (&pixel)[3]) const {
        const unsigned short *x = (const unsigned short *)p.x.data + image(tile) * p.x.stride[0];
        int by_channel = p.x.stride[1], by_row = p.x.stride[2], by_column = p.x.stride[3];
        int at = i * GT_BLOCK + threadIdx.x, h = top(tile) * STEP - p.g.pad_h + at / WIDE,
            w = left(tile) * STEP - p.g.pad_w + at % WIDE;
        bool inside = at < HIGH * WIDE && (unsigned)h < (unsigned)p.g.in_h &&
                      (unsigned)w < (unsigned)p.g.in_w;
        GT_UNROLL for (int c = 0; c < 3; c++) pixel[c] =
            c < C && inside ? x[c * by_channel + h * by_row + w * by_column] : 0;
    }

    GT_INLINE void write(uint2 *patch, int i, const unsigned short (&pixel)[3]) {
        if (i * GT_BLOCK + threadIdx.x < HIGH * WIDE)
            patch[i * GT_BLOCK + threadIdx.x] = {pixel[0] | (unsigned)pixel[1] << 16, pixel[2]};
    }

    GT_MEMBER void fetch(unsigned tile) {
        if (tile < count)
            GT_UNROLL for (int i = 0; i < EACH; i++) read(tile, i, ahead[i]);
    }

    GT_MEMBER void publish(uint2 *patch) const {
        __syncthreads();
        GT_UNROLL for (int i = 0; i < EACH; i++) write(patch, i, ahead[i]);
        __syncthreads();
    }

    /* Both at once, for a kernel that has no registers to hold a patch ahead. */
    GT_MEMBER void copy(unsigned tile, uint2 *patch) const {
        constexpr int AT_ONCE = 3;
        __syncthreads();
#pragma unroll 1
        for (int first = 0; first < EACH; first += AT_ONCE) {
            unsigned short pixels[AT_ONCE][3];
            GT_UNROLL for (int i = 0; i < AT_ONCE; i++) read(tile, first + i, pixels[i]);
            GT_UNROLL for (int i = 0; i < AT_ONCE; i++) write(patch, first + i, pixels[i]);
        }
        __syncthreads();
    }
};

/* Pixels are the rows of the product and filters its columns. One step of its inner dimension is
 * four pixels of a filter's row, each thread of a quad holding one. Columns are dealt out so that a
 * thread ends with eight neighbouring filters, twice. */
template <class T, int C, int R, int S, int STEP>
__global__ void __launch_bounds__(GT_BLOCK, 2) gt_first_conv(const gt_conv_arguments p) {
    GT_KERNEL_START
    using Patches = gt_patches<C, R, S, STEP>;
    constexpr int STEPS = R * Patches::QUADS;
    __shared__ uint2 patch[Patches::HIGH * Patches::WIDE], weights[STEPS][8][32];
    __shared__ float bias[GT_FILTERS];
    int lane = threadIdx.x % 32, warp = threadIdx.x / 32, g = lane / 4, t = lane % 4;
    unsigned sets = (p.g.out_c + GT_FILTERS - 1) / GT_FILTERS,
             first = blockIdx.x % sets * GT_FILTERS, stride = gridDim.x / sets;
    Patches patches(p);
    patches.fetch(blockIdx.x / sets);
    for (int step = 0; step < STEPS; step++) {
        int filter = first + warp / 4 * 32 + g / 2 * 8 + warp % 4 * 2 + g % 2;
        int r = step / Patches::QUADS, s = step % Patches::QUADS * 4 + t;
        unsigned bits[3];
        GT_UNROLL for (int c = 0; c < 3; c++) bits[c] =
            c < C && s < S && filter < p.g.out_c
                ? gt_weight<T>(p, filter, (c * R + r) * S + s, R, S).bits
                : 0;
        weights[step][warp][lane] = {bits[0] | bits[1] << 16, bits[2]};
    }
    if (threadIdx.x < GT_FILTERS)
        bias[threadIdx.x] = p.bias && first + threadIdx.x < p.g.out_c
                                ? gt_open(((const T *)p.bias)[first + threadIdx.x])
                                : 0;

    for (unsigned tile = blockIdx.x / sets; tile < patches.count; tile += stride) {
        patches.publish(patch);
        patches.fetch(tile + stride);
        float sums[2][8][4];
        GT_UNROLL for (int i = 0; i < 64; i++) sums[i / 32][i / 4 % 8][i % 4] =
            bias[i / 16 % 2 * 32 + t * 8 + i / 4 % 4 * 2 + i % 2];
        GT_UNROLL for (int step = 0; step < STEPS; step++) {
            int r = step / Patches::QUADS, s = step % Patches::QUADS * 4 + t;
            uint4 a[2] = {};
            GT_UNROLL for (int row = 0; row < 2; row++) {
                const uint2 *line = patch + ((warp * 2 + row) * STEP + r) * Patches::WIDE + s;
                uint2 low = line[g * STEP], high = line[(g + 8) * STEP];
                if (s < S) /* a weight of zero would not cancel a neighbour's infinity */
                    a[row] = {low.x, high.x, low.y, high.y};
            }
            GT_UNROLL for (int j = 0; j < 8; j++) {
                uint2 b = weights[step][j][lane];
                GT_UNROLL for (int row = 0; row < 2; row++) gt_mma(T{}, sums[row][j], a[row], b);
            }
        }
        gt_long image = patches.image(tile);
        int top = patches.top(tile) + warp * 2, left = patches.left(tile) + g;
        GT_UNROLL for (int i = 0; i < 8; i++) {
            int row = i / 4, far = i / 2 % 2, half = i % 2, h = top + row, w = left + far * 8;
            gt_pack<T, 8> out;
            GT_UNROLL for (int j = 0; j < 8; j++) {
                float sum = sums[row][half * 4 + j / 2][far * 2 + j % 2];
                out.at[j] = gt_as<T>(p.relu && sum <= 0 ? 0 : sum);
            }
            if (h < p.g.out_h && w < p.g.out_w && first + half * 32 + t * 8 < p.g.out_c)
                gt_store((T *)p.y.data + ((image * p.g.out_h + h) * p.g.out_w + w) * p.g.out_c +
                             first + half * 32 + t * 8,
                         out);
        }
    }
}

/* Filters are the rows of the product, taps its columns, and a row of the tile its inner dimension.
 * Warps form teams that share out the taps, and a team's warps share out the rows. Each block
 * leaves its part for gt_thin_conv_sum. */
template <class T, int C, int R, int S, int STEP>
__global__ void __launch_bounds__(GT_BLOCK, 2)
    gt_first_conv_grad(const gt_conv_arguments p, float *partials) {
    GT_KERNEL_START
    using Patches = gt_patches<C, R, S, STEP>;
    constexpr int TAPS = C * R * S, EIGHTS = (TAPS + 7) / 8;
    constexpr int TEAMS = EIGHTS <= 5    ? 1
                          : EIGHTS <= 10 ? 2
                                         : 4,
                  OWN = (EIGHTS + TEAMS - 1) / TEAMS;
    __shared__ union {
        uint2 patch[Patches::HIGH * Patches::WIDE];
        float totals[TAPS][GT_FILTERS];
    } shared;
    int lane = threadIdx.x % 32, g = lane / 4, t = lane % 4;
    int team = threadIdx.x / 32 % TEAMS, member = threadIdx.x / 32 / TEAMS;
    unsigned sets = (p.g.out_c + GT_FILTERS - 1) / GT_FILTERS,
             first = blockIdx.x % sets * GT_FILTERS, stride = gridDim.x / sets;
    int offsets[OWN]; /* of this thread's taps in the patch; here a tap counts (r, s, c) */
    GT_UNROLL for (int j = 0; j < OWN; j++) {
        int tap = min((team * OWN + j) * 8 + g, TAPS - 1);
        offsets[j] = (tap / C / S * Patches::WIDE + tap / C % S + t * STEP) * 4 + tap % C;
    }
    float sums[4][OWN][4] = {};
    constexpr bool AHEAD = 16 * OWN + 3 * Patches::EACH <= 72; /* registers */
    Patches patches(p);
    if (AHEAD)
        patches.fetch(blockIdx.x / sets);
    for (unsigned tile = blockIdx.x / sets; tile < patches.count; tile += stride) {
        if (!AHEAD)
            patches.copy(tile, shared.patch);
        int top = patches.top(tile), left = patches.left(tile) + t;
        const T *dy = (const T *)p.y.data + first + g * 8 +
                      ((patches.image(tile) * p.g.out_h + top) * p.g.out_w + left) * p.g.out_c;
        uint4 next[4];
        auto read_row = [&](int row) {
            GT_UNROLL for (int i = 0; i < 4; i++) next[i] =
                row < GT_TILE && top + row < p.g.out_h && left + 4 * i < p.g.out_w &&
                        first + g * 8 < p.g.out_c
                    ? *(const uint4 *)(dy + ((gt_long)row * p.g.out_w + 4 * i) * p.g.out_c)
                    : uint4{};
        };
        read_row(member);
        if (AHEAD) {
            patches.publish(shared.patch);
            patches.fetch(tile + stride);
        }
        if (unsigned coming = tile + stride; coming < patches.count) { /* a pixel for each thread */
            int h = min(patches.top(coming) + (int)threadIdx.x / GT_TILE, (int)p.g.out_h - 1),
                w = min(patches.left(coming) + (int)threadIdx.x % GT_TILE, (int)p.g.out_w - 1);
            gt_prefetch((const T *)p.y.data + first +
                        ((patches.image(coming) * p.g.out_h + h) * p.g.out_w + w) * p.g.out_c);
        }
#pragma unroll 1
        for (int row = member; row < GT_TILE; row += GT_WARPS / TEAMS) {
            uint4 a[4];
            GT_UNROLL for (int i = 0; i < 4; i++) {
                unsigned pairs[4];
                GT_UNROLL for (int k = 0; k < 4; k++) pairs[k] = i == 0   ? next[k].x
                                                                 : i == 1 ? next[k].y
                                                                 : i == 2 ? next[k].z
                                                                          : next[k].w;
                a[i] = {__byte_perm(pairs[0], pairs[1], 0x5410),
                        __byte_perm(pairs[0], pairs[1], 0x7632),
                        __byte_perm(pairs[2], pairs[3], 0x5410),
                        __byte_perm(pairs[2], pairs[3], 0x7632)};
            }
            read_row(row + GT_WARPS / TEAMS);
            const unsigned short *line =
                (const unsigned short *)(shared.patch + row * STEP * Patches::WIDE);
            GT_UNROLL for (int j = 0; j < OWN; j++) {
                const unsigned short *x = line + offsets[j];
                uint2 b = {x[0] | (unsigned)x[16 * STEP] << 16,
                           x[32 * STEP] | (unsigned)x[48 * STEP] << 16};
                GT_UNROLL for (int i = 0; i < 4; i++) gt_mma(T{}, sums[i][j], a[i], b);
            }
        }
    }
    for (int turn = 0; turn < GT_WARPS / TEAMS; turn++) {
        __syncthreads();
        GT_UNROLL for (int i = 0; i < 16 * OWN; i++) {
            int rows = i / 4 % 4, j = i / 16, k = i % 4, tap = (team * OWN + j) * 8 + t * 2 + k % 2;
            if (turn == member && tap < TAPS) {
                float &total = shared.totals[tap][g * 8 + rows * 2 + k / 2];
                total = (turn ? total : 0) + sums[rows][j][k];
            }
        }
    }
    __syncthreads();
    for (int i = threadIdx.x; i < TAPS * GT_FILTERS; i += GT_BLOCK) {
        int tap = i / GT_FILTERS, filter = i % GT_FILTERS;
        if (first + filter < p.g.out_c)
            partials[(blockIdx.x / sets * TAPS + tap % C * R * S + tap / C) * p.g.out_c + first +
                     filter] = shared.totals[tap][filter];
    }
}
