/* First layers in 16 bits, on the tensor cores of compute capability 8.0 and later: up to three
 * channels, and up to 64 filters to a block, in eights.
 *
 * A block walks over tiles of output pixels, 16 wide and TALL high. Some of its warps multiply,
 * while the others, the feeders, put the next tile's operands into shared memory. */
#include "kernels/cuda/conv_thin.cu"
#include "kernels/cuda/program.cuh"
#include "kernels/cuda/warp_matrix.cuh"

enum { GT_TILE = 16, GT_FILTERS = 64 };

/* The tiles that a block takes. Blocks that follow one another have other sets of filters. */
template <int TALL> struct gt_tiles {
    unsigned across, down, count, sets, part, parts;
    int first_filter;

    struct place {
        unsigned image;
        int top, left;
    };

    __device__ gt_tiles(const gt_geometry &g)
        : across((g.out_w + GT_TILE - 1) / GT_TILE), down((g.out_h + TALL - 1) / TALL),
          count(g.images * across * down), sets((g.out_c + GT_FILTERS - 1) / GT_FILTERS),
          part(blockIdx.x / sets), parts(gridDim.x / sets),
          first_filter(blockIdx.x % sets * GT_FILTERS) {}

    GT_MEMBER place at(unsigned tile) const {
        unsigned line = tile / across, image = line / down;
        return {image, (int)(line - image * down) * TALL, (int)(tile - line * across) * GT_TILE};
    }
};

/* One of THREADS feeders' share of the input that a tile sees. In shared memory it is two planes,
 * each with a pair of channels, and a row has room for the filter's in whole fours of pixels. */
template <int C, int R, int S, int STEP, int TALL, int THREADS> struct gt_patch {
    static constexpr int QUADS = (S + 3) / 4;
    static constexpr int HIGH = (TALL - 1) * STEP + R, WIDE = (GT_TILE - 1) * STEP + 4 * QUADS;
    static constexpr int PIXELS = HIGH * WIDE, EACH = (PIXELS + THREADS - 1) / THREADS;
    unsigned channels[EACH][3], inside;

    /* Padding reads the image's first pixel, so that no load waits behind a branch. */
    GT_MEMBER void load(const gt_conv_arguments &p, typename gt_tiles<TALL>::place tile,
                        unsigned thread) {
        const unsigned short *x = (const unsigned short *)p.x.data + tile.image * p.x.stride[0];
        int by_channel = p.x.stride[1], by_row = p.x.stride[2], by_column = p.x.stride[3];
        inside = 0;
        GT_UNROLL for (int i = 0; i < EACH; i++) {
            unsigned at = i * THREADS + thread;
            int h = tile.top * STEP - p.g.pad_h + (int)(at / WIDE),
                w = tile.left * STEP - p.g.pad_w + (int)(at % WIDE);
            bool there = (unsigned)h < (unsigned)p.g.in_h && (unsigned)w < (unsigned)p.g.in_w;
            int offset = there ? h * by_row + w * by_column : 0;
            inside |= (unsigned)there << i;
            GT_UNROLL for (int c = 0; c < 3; c++) channels[i][c] =
                c < C ? __ldg(x + (offset + c * by_channel)) : 0;
        }
    }

    GT_MEMBER void store(unsigned *planes, unsigned thread) const {
        static_assert(EACH <= 32, "a bit for each");
        GT_UNROLL for (int i = 0; i < EACH; i++) {
            unsigned at = i * THREADS + thread;
            if (at < PIXELS) {
                planes[at] = inside >> i & 1 ? channels[i][0] | channels[i][1] << 16 : 0;
                planes[PIXELS + at] = inside >> i & 1 ? channels[i][2] : 0;
            }
        }
    }
};

/* Pixels are the rows of the product and filters its columns. One step of its inner dimension is
 * four pixels of a filter's row, each thread of a quad holding one. A warp has four rows of the
 * tile and 32 filters, dealt out so that a thread ends with eight neighbours for the program
 * `After`. */
template <class After, class T, int C, int R, int S, int STEP, int TALL, int FEEDERS, int BLOCKS>
__global__ void __launch_bounds__(16 * TALL + 32 * FEEDERS, BLOCKS)
    gt_first_conv(const typename After::Words after, const gt_conv_arguments p,
                  const gt_sums_arguments totals) {
    GT_KERNEL_START
    using Patch = gt_patch<C, R, S, STEP, TALL, 32 * FEEDERS>;
    constexpr int STEPS = R * Patch::QUADS, WORKERS = 16 * TALL, ALL = WORKERS + 32 * FEEDERS;
    extern __shared__ uint4 gt_operands[];
    uint4(*weights)[4][32] = (uint4(*)[4][32])gt_operands; /* for two products at once */
    unsigned *patches = (unsigned *)(weights + STEPS);
    const gt_tiles<TALL> tiles(p.g);
    if (threadIdx.x >= WORKERS) {
        Patch patch;
        patch.load(p, tiles.at(tiles.part), threadIdx.x - WORKERS);
        for (unsigned tile = tiles.part, buffer = 0; tile < tiles.count; buffer ^= 1) {
            patch.store(patches + buffer * 2 * Patch::PIXELS, threadIdx.x - WORKERS);
            if ((tile += tiles.parts) < tiles.count)
                patch.load(p, tiles.at(tile), threadIdx.x - WORKERS);
            gt_meet<ALL>();
        }
        return;
    }

    int lane = threadIdx.x % 32, warp = threadIdx.x / 32, g = lane / 4, t = lane % 4;
    for (int i = warp; i < STEPS * 8; i += WORKERS / 32) {
        int step = i / 8, eight = i % 8, r = step / Patch::QUADS, s = step % Patch::QUADS * 4 + t;
        int filter = tiles.first_filter + eight / 4 * 32 + g / 2 * 8 + eight % 4 * 2 + g % 2;
        unsigned bits[3];
        GT_UNROLL for (int c = 0; c < 3; c++) bits[c] =
            c < C && s < S && filter < p.g.out_c
                ? gt_weight<T>(p, filter, (c * R + r) * S + s, R, S).bits
                : 0;
        ((uint2 *)&weights[step][eight / 2][lane])[eight % 2] = {bits[0] | bits[1] << 16, bits[2]};
    }
    int half = warp % 2, first_row = warp / 2 * 4, column = tiles.first_filter + half * 32 + t * 8;
    bool active = column < p.g.out_c;
    column = active ? column : 0;
    gt_columns<After, 8> target;
    gt_sums<After, 8> sums;
    gt_loaded<T, 8> bias = {};
    target.start(after, column, p.g.out_c);
    sums.start(totals, column, true);
    if (p.bias)
        bias.load((const T *)p.bias + column);

    for (unsigned tile = tiles.part, buffer = 0; tile < tiles.count;
         tile += tiles.parts, buffer ^= 1) {
        gt_meet<ALL>();
        const unsigned *corner =
            patches + buffer * 2 * Patch::PIXELS + (first_row * Patch::WIDE + g) * STEP + t;
        float products[4][4][2][2];
        GT_UNROLL for (int i = 0; i < 64; i++) products[i / 16][i / 4 % 4][i / 2 % 2][i % 2] =
            gt_open(bias.at[i / 4 % 4 * 2 + i % 2]);
        /* Rows of the tile that are STEP rows of the filter apart read the same pixels. */
        GT_UNROLL for (int quad = 0; quad < Patch::QUADS; quad++)
            GT_UNROLL for (int phase = 0; phase < STEP; phase++)
                GT_UNROLL for (int r = phase; r < R; r += STEP) {
            uint4 b[2] = {weights[r * Patch::QUADS + quad][2 * half][lane],
                          weights[r * Patch::QUADS + quad][2 * half + 1][lane]};
            GT_UNROLL for (int row = 0; row < 4; row++) {
                const unsigned *line = corner + (row * STEP + r) * Patch::WIDE + 4 * quad;
                unsigned a[2][2];
                GT_UNROLL for (int i = 0; i < 4; i++) {
                    unsigned pair = line[i / 2 * Patch::PIXELS + i % 2 * 8 * STEP];
                    /* A weight of zero would not cancel a neighbour's infinity. */
                    a[i / 2][i % 2] = 4 * quad + t < S ? pair : 0;
                }
                GT_UNROLL for (int j = 0; j < 2; j++) {
                    gt_mma(T{}, products[row][2 * j], a[0], a[1], b[j].x, b[j].y);
                    gt_mma(T{}, products[row][2 * j + 1], a[0], a[1], b[j].z, b[j].w);
                }
            }
        }
        auto place = tiles.at(tile);
        GT_UNROLL for (int i = 0; i < 8; i++) {
            int row = i / 2, far = i % 2, h = place.top + first_row + row,
                w = place.left + g + far * 8;
            if (!active || h >= p.g.out_h || w >= p.g.out_w)
                continue;
            unsigned pixel = (place.image * p.g.out_h + h) * p.g.out_w + w;
            typename After::template Values<8> values;
            target.load(after, values, pixel);
            GT_UNROLL for (int j = 0; j < 8; j++) values.joint().at[j] =
                gt_as<T>(products[row][j / 2][far][j % 2]);
            target.compute(after, values, pixel);
            target.store(after, values, pixel);
            sums.add(values, target.repeated);
        }
    }
    sums.template publish_warp<4>(totals, tiles.part * (TALL / 4) + warp / 2, column, active);
}

/* ---- The gradient of the filters ---- */

enum {
    GT_LEARNERS = 8, /* warps that multiply, and as many that feed */
    GT_GRADIENT_PITCH =
        2 * GT_FILTERS + 16, /* of a pixel; the spare bytes spread them over banks */
    GT_GRADIENT_BYTES = GT_TILE * GT_TILE * GT_GRADIENT_PITCH,
};

/* The feeders' work: each tile's patch, and the gradient of its pixels from the program `Before`.
 * A thread stays with eight filters and one column of the tile, and takes every other row. */
template <class Before, class Patch>
GT_INLINE void gt_feed_gradients(const typename Before::Words &before, const gt_conv_arguments &p,
                                 const gt_sums_arguments &totals, char *gradients,
                                 unsigned *patches) {
    const gt_tiles<GT_TILE> tiles(p.g);
    constexpr int BATCH = 4; /* rows that it loads at once */
    unsigned thread = threadIdx.x - 32 * GT_LEARNERS;
    int run = thread % 8, across = thread / 8 % GT_TILE, down = thread / 8 / GT_TILE;
    int column = tiles.first_filter + 8 * run;
    bool active = column < p.g.out_c;
    column = active ? column : 0;
    gt_columns<Before, 8> source;
    gt_sums<Before, 8> sums;
    source.start(before, column, p.g.out_c);
    sums.start(totals, column, true);
    auto pixel_of = [&](gt_tiles<GT_TILE>::place tile,
                        int i) { /* or the nearest that there is */
                                 return (tile.image * p.g.out_h +
                                         min(tile.top + down + 2 * i, p.g.out_h - 1)) *
                                            p.g.out_w +
                                        min(tile.left + across, p.g.out_w - 1);
    };
    Patch patch;
    patch.load(p, tiles.at(tiles.part), thread);
    for (unsigned tile = tiles.part, buffer = 0; tile < tiles.count;
         tile += tiles.parts, buffer ^= 1) {
        auto place = tiles.at(tile), next = tiles.at(min(tile + tiles.parts, tiles.count - 1));
        char *own = gradients + buffer * GT_GRADIENT_BYTES + thread / 8 * GT_GRADIENT_PITCH;
        patch.store(patches + buffer * 2 * Patch::PIXELS, thread);
        patch.load(p, next, thread);
#pragma unroll 1
        for (int first = 0; first < GT_TILE / 2; first += BATCH) {
            typename Before::template Values<8> values[BATCH];
            GT_UNROLL for (int i = 0; i < BATCH; i++)
                source.load(before, values[i], pixel_of(place, first + i));
            GT_UNROLL for (int i = 0; i < BATCH; i++)
                source.prefetch(before, pixel_of(next, first + i));
            GT_UNROLL for (int i = 0; i < BATCH; i++) {
                uint4 bits = {};
                if (active && place.top + down + 2 * (first + i) < p.g.out_h &&
                    place.left + across < p.g.out_w) {
                    source.compute(before, values[i], pixel_of(place, first + i));
                    source.store(before, values[i], pixel_of(place, first + i));
                    sums.add(values[i], source.repeated);
                    memcpy(&bits, &values[i].joint(), sizeof bits);
                }
                ((uint4 *)(own + (first + i) * 2 * GT_TILE * GT_GRADIENT_PITCH))[run] = bits;
            }
        }
        gt_meet<64 * GT_LEARNERS>();
    }
    sums.template publish_warp<8>(totals, tiles.part * GT_LEARNERS + thread / 32, column, active);
}

/* Filters are the rows of the product, taps its columns, and a row of the tile its inner dimension.
 * Warps form teams that share out the taps, and a team's warps share out the rows. Each block
 * leaves its part for gt_thin_conv_sum. */
template <class Before, class T, int C, int R, int S, int STEP>
__global__ void __launch_bounds__(64 * GT_LEARNERS, 1)
    gt_first_conv_grad(const typename Before::Words before, const gt_conv_arguments p,
                       const gt_sums_arguments totals, float *partials) {
    GT_KERNEL_START
    using Patch = gt_patch<C, R, S, STEP, GT_TILE, 32 * GT_LEARNERS>;
    constexpr int TAPS = C * R * S, EIGHTS = (TAPS + 7) / 8;
    constexpr int TEAMS = EIGHTS <= 5    ? 1
                          : EIGHTS <= 10 ? 2
                                         : 4,
                  OWN = (EIGHTS + TEAMS - 1) / TEAMS;
    extern __shared__ uint4 gt_operands[];
    char *gradients = (char *)gt_operands;
    unsigned *patches = (unsigned *)(gradients + 2 * GT_GRADIENT_BYTES);
    if (threadIdx.x >= 32 * GT_LEARNERS)
        return gt_feed_gradients<Before, Patch>(before, p, totals, gradients, patches);

    const gt_tiles<GT_TILE> tiles(p.g);
    int lane = threadIdx.x % 32, g = lane / 4, t = lane % 4;
    int team = threadIdx.x / 32 % TEAMS, member = threadIdx.x / 32 / TEAMS;
    int offsets[OWN]; /* of this thread's taps in the patch; here a tap counts (r, s, c) */
    GT_UNROLL for (int j = 0; j < OWN; j++) {
        int tap = min((team * OWN + j) * 8 + g, TAPS - 1);
        offsets[j] =
            (tap / C / S * Patch::WIDE + tap / C % S + 2 * t * STEP + tap % C / 2 * Patch::PIXELS) *
                2 +
            tap % C % 2;
    }
    unsigned left = (unsigned)__cvta_generic_to_shared(gradients) +
                    (lane % 8 + lane / 16 * 8) * GT_GRADIENT_PITCH + lane / 8 % 2 * 16;
    float sums[4][OWN][2][2] = {};
    for (unsigned tile = tiles.part, buffer = 0; tile < tiles.count;
         tile += tiles.parts, buffer ^= 1) {
        gt_meet<64 * GT_LEARNERS>();
#pragma unroll 1
        for (int row = member; row < GT_TILE; row += GT_LEARNERS / TEAMS) {
            const unsigned short *line =
                (const unsigned short *)(patches + buffer * 2 * Patch::PIXELS +
                                         row * STEP * Patch::WIDE);
            uint2 b[OWN];
            GT_UNROLL for (int j = 0; j < OWN; j++) {
                const unsigned short *x = line + offsets[j];
                b[j] = {x[0] | (unsigned)x[2 * STEP] << 16,
                        x[16 * STEP] | (unsigned)x[18 * STEP] << 16};
            }
            GT_UNROLL for (int i = 0; i < 4; i++) {
                unsigned a[2][2];
                asm volatile(
                    "ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                    : "=r"(a[0][0]), "=r"(a[0][1]), "=r"(a[1][0]), "=r"(a[1][1])
                    : "r"(left + buffer * GT_GRADIENT_BYTES + row * GT_TILE * GT_GRADIENT_PITCH +
                          32 * i)
                    : "memory");
                GT_UNROLL for (int j = 0; j < OWN; j++)
                    gt_mma(T{}, sums[i][j], a[0], a[1], b[j].x, b[j].y);
            }
        }
    }

    /* The feeders have written their last, so their memory can hold the block's totals. */
    float(*shares)[GT_FILTERS] = (float(*)[GT_FILTERS])gt_operands;
    for (int turn = 0; turn < GT_LEARNERS / TEAMS; turn++) {
        gt_meet<32 * GT_LEARNERS, 2>();
        GT_UNROLL for (int i = 0; i < 16 * OWN; i++) {
            int rows = i / 4 % 4, j = i / 16, lower = i / 2 % 2,
                tap = (team * OWN + j) * 8 + t * 2 + i % 2;
            if (turn == member && tap < TAPS) {
                float &total = shares[tap][rows * 16 + lower * 8 + g];
                total = (turn ? total : 0) + sums[rows][j][lower][i % 2];
            }
        }
    }
    gt_meet<32 * GT_LEARNERS, 2>();
    for (int i = threadIdx.x; i < TAPS * GT_FILTERS; i += 32 * GT_LEARNERS) {
        int tap = i / GT_FILTERS, filter = tiles.first_filter + i % GT_FILTERS;
        if (filter < p.g.out_c)
            partials[(tiles.part * TAPS + tap % C * R * S + tap / C) * p.g.out_c + filter] =
                shares[tap][i % GT_FILTERS];
    }
}
