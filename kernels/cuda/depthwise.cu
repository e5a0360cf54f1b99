/* Depthwise convolution of channels-last images, with a KH x KW filter and strides SH and SW.
 *
 * A thread has N channels, whose filters stay in its registers, and slides down a tile that is W
 * pixels wide and `band` rows high. So it reads each pixel of the tile's input once, through the
 * program `Before`, and hands each result to the program `After` (program.cuh). A block is `across`
 * threads wide along the channels, and there are only as many blocks as the card holds. */
#include "kernels/cuda/program.cuh"

/* A thread's place in its block, and the tiles that it takes. */
template <int N> struct gt_tile_walk {
    int start, channel, part, tile, step;
    bool active;
    int image, top, left; /* of the tile in hand, in bands and in tiles */

    GT_MEMBER gt_tile_walk(const gt_depthwise_arguments &a) {
        int down = GT_BLOCK / a.across, lane = threadIdx.x / a.across;
        part = blockIdx.x / a.strips;
        start = blockIdx.x % a.strips * a.across * N;
        channel = start + threadIdx.x % a.across * N;
        active = channel < a.g.in_c && lane < down;
        step = gridDim.x / a.strips * down;
        tile = part * down + lane - step;
    }

    GT_MEMBER bool next(const gt_depthwise_arguments &a) {
        tile += step;
        left = tile % a.tiles_wide;
        top = tile / a.tiles_wide % a.tiles_high;
        image = tile / a.tiles_wide / a.tiles_high;
        return active && tile < a.tiles;
    }
};

/* ROWS x COUNT pixels of an image that comes through a program. They are fetched a step ahead of
 * their use, so that the arithmetic hides the wait. Those outside the image are zeros: the nearest
 * pixel is loaded in their place, which costs less than a branch. */
template <class Program, int N, int ROWS, int COUNT> struct gt_patch {
    gt_columns<Program, N> own;
    typename Program::template Values<N> values[ROWS][COUNT];
    int height, width, origin, left, top;

    GT_MEMBER bool is_inside(int r, int c) const {
        return (unsigned)(top + r) < (unsigned)height && (unsigned)(left + c) < (unsigned)width;
    }

    GT_MEMBER int pixel(int r, int c) const {
        return origin + max(0, min(top + r, height - 1)) * width + max(0, min(left + c, width - 1));
    }

    GT_MEMBER void fetch(const typename Program::Words &p, int row) {
        top = row;
        GT_UNROLL for (int r = 0; r < ROWS; r++) GT_UNROLL for (int c = 0; c < COUNT; c++) {
            own.load(p, values[r][c], pixel(r, c));
        }
        GT_UNROLL for (int r = 0; r < ROWS; r++) GT_UNROLL for (int c = 0; c < COUNT; c++) {
            own.prefetch(p, pixel(r + ROWS, c));
        }
    }

    GT_MEMBER void open(const typename Program::Words &p, float (&out)[ROWS][COUNT][N]) {
        GT_UNROLL for (int r = 0; r < ROWS; r++) GT_UNROLL for (int c = 0; c < COUNT; c++) {
            own.compute(p, values[r][c], pixel(r, c));
            bool inside = is_inside(r, c);
            GT_UNROLL for (int j = 0; j < N; j++) out[r][c][j] =
                inside ? gt_open(values[r][c].joint().at[j]) : 0;
        }
    }
};

template <class T>
GT_INLINE T &gt_tap(const gt_depthwise_arguments &a, int channel, int kh, int kw) {
    return ((T *)a.filters.data)[channel * a.filters.stride[0] + kh * a.filters.stride[2] +
                                 kw * a.filters.stride[3]];
}

/* The convolution, or with BACK the gradient of its input. Each step takes the next rows of the
 * source, adds them to the rows of results that they reach, and finishes the first of those:
 * forward, SH rows give one; back, one row gives SH. */
template <class Before, class After, bool BACK, class T, int N, int KH, int KW, int SH, int SW,
          int W, int BLOCKS>
__global__ void __launch_bounds__(GT_BLOCK, BLOCKS)
    gt_depthwise(const typename Before::Words before, const typename After::Words after,
                 const gt_depthwise_arguments a) {
    GT_KERNEL_START
    /* The rows and columns of the smaller image that a pixel of the larger meets. */
    constexpr int REACH = (KH + SH - 1) / SH, SPREAD = (KW + SW - 1) / SW;
    constexpr int TAKEN = BACK ? 1 : SH, GIVEN = BACK ? SH : 1, PENDING = BACK ? KH : REACH;
    constexpr int COUNT = BACK ? W / SW + SPREAD - 1 : (W - 1) * SW + KW;
    const gt_geometry &g = a.g;
    int height = BACK ? g.in_h : g.out_h, width = BACK ? g.in_w : g.out_w; /* of the result */
    gt_tile_walk<N> walk(a);
    gt_patch<Before, N, TAKEN, COUNT> source;
    gt_columns<After, N> target;
    gt_sums<After, N> sums;
    float filter[KH][KW][N], bias[N];
    sums.start(a.sums, walk.channel, walk.active);
    if (walk.active) {
        source.own.start(before, walk.channel, g.in_c);
        target.start(after, walk.channel, g.in_c);
        GT_UNROLL for (int j = 0; j < N; j++) {
            bias[j] = !BACK && a.bias ? gt_open(((const T *)a.bias)[walk.channel + j]) : 0;
            GT_UNROLL for (int tap = 0; tap < KH * KW; tap++) filter[tap / KW][tap % KW][j] =
                gt_open(gt_tap<T>(a, walk.channel + j, tap / KW, tap % KW));
        }
    }
    source.height = BACK ? g.out_h : g.in_h, source.width = BACK ? g.out_w : g.in_w;
    while (walk.next(a)) {
        /* The tile's results, and the source that they start from. */
        int top = walk.top * a.band - (BACK ? g.pad_h % SH : 0), bottom = min(top + a.band, height);
        int left = walk.left * W - (BACK ? g.pad_w % SW : 0);
        int row = BACK ? (top + g.pad_h) / SH - (REACH - 1) : top * SH - g.pad_h;
        source.left = BACK ? (left + g.pad_w) / SW - (SPREAD - 1) : left * SW - g.pad_w;
        source.origin = walk.image * source.height * source.width;
        source.fetch(before, row);
        float pending[PENDING][W][N] = {};
        for (int first = top - (REACH - 1) * GIVEN; first < bottom; first += GIVEN) {
            float in[TAKEN][COUNT][N];
            source.open(before, in);
            source.fetch(before, row += first + GIVEN < bottom ? TAKEN : 0);
            typename After::template Values<N> results[GIVEN][W];
            auto is_wanted = [&](int r, int c) {
                return first + r >= max(top, 0) && first + r < bottom &&
                       (unsigned)(left + c) < (unsigned)width;
            };
            int pixel = (walk.image * height + first) * width + left;
            GT_UNROLL for (int r = 0; r < GIVEN; r++) GT_UNROLL for (int c = 0; c < W; c++) {
                if (is_wanted(r, c))
                    target.load(after, results[r][c], pixel + r * width + c);
                if (is_wanted(r + GIVEN, c))
                    target.prefetch(after, pixel + (r + GIVEN) * width + c);
            }
            GT_UNROLL for (int r = 0; r < PENDING; r++) GT_UNROLL for (int s = 0; s < TAKEN; s++) {
                GT_UNROLL for (int c = 0; c < W; c++) GT_UNROLL for (int i = 0; i < COUNT; i++) {
                    int kh = BACK ? r : (REACH - 1 - r) * SH + s;
                    int kw = BACK ? c - (i - (SPREAD - 1)) * SW : i - c * SW;
                    if (kh < KH && kw >= 0 && kw < KW)
                        GT_UNROLL for (int j = 0; j < N; j++) pending[r][c][j] +=
                            in[s][i][j] * filter[kh][kw][j];
                }
            }
            GT_UNROLL for (int r = 0; r < GIVEN; r++) GT_UNROLL for (int c = 0; c < W; c++) {
                if (!is_wanted(r, c))
                    continue;
                GT_UNROLL for (int j = 0; j < N; j++) results[r][c].joint().at[j] =
                    gt_as<T>(BACK ? pending[r][c][j] : pending[r][c][j] + bias[j]);
                target.compute(after, results[r][c], pixel + r * width + c);
                target.store(after, results[r][c], pixel + r * width + c);
                sums.add(results[r][c], target.repeated);
            }
            GT_UNROLL for (int r = 0; r < PENDING; r++) GT_UNROLL for (int c = 0; c < W; c++) {
                GT_UNROLL for (int j = 0; j < N; j++) pending[r][c][j] =
                    r + GIVEN < PENDING ? pending[(r + GIVEN) % PENDING][c][j] : 0;
            }
        }
    }
    sums.template publish<GT_BLOCK>(a.sums, walk.part, walk.start, a.across);
}

/* The gradient of the filters. Each block leaves its share, tap by tap, for gt_depthwise_total. */
template <class Before, class T, int N, int KH, int KW, int SH, int SW, int W, int BLOCKS>
__global__ void __launch_bounds__(GT_BLOCK, BLOCKS)
    gt_depthwise_learn(const typename Before::Words before, const T *grad_output,
                       const gt_depthwise_arguments a) {
    GT_KERNEL_START
    constexpr int REACH = (KH + SH - 1) / SH, COUNT = (W - 1) * SW + KW, TAPS = KH * KW;
    const gt_geometry &g = a.g;
    gt_tile_walk<N> walk(a);
    gt_patch<Before, N, SH, COUNT> source;
    float totals[TAPS][N] = {};
    if (walk.active)
        source.own.start(before, walk.channel, g.in_c);
    source.height = g.in_h, source.width = g.in_w;
    while (walk.next(a)) {
        int top = walk.top * a.band, bottom = min(top + a.band, g.out_h), left = walk.left * W;
        source.left = left * SW - g.pad_w;
        source.origin = walk.image * g.in_h * g.in_w;
        gt_loaded<T, N> coming[W];
        auto fetch = [&](int row) {
            source.fetch(before, row * SH - g.pad_h);
            int line = (walk.image * g.out_h + min(row, bottom - 1)) * g.out_w;
            GT_UNROLL for (int c = 0; c < W; c++) coming[c].load(
                grad_output +
                ((unsigned)(line + min(left + c, g.out_w - 1)) * g.in_c + walk.channel));
        };
        fetch(top);
        float recent[REACH][W][N] = {}; /* rows of grad_output, the latest first */
        for (int row = top; row < bottom + REACH - 1; row++) {
            float in[SH][COUNT][N];
            source.open(before, in);
            GT_UNROLL for (int r = REACH - 1; r >= 0; r--) GT_UNROLL for (int c = 0; c < W; c++) {
                GT_UNROLL for (int j = 0; j < N; j++) recent[r][c][j] =
                    r                                    ? recent[(r + REACH - 1) % REACH][c][j]
                    : row < bottom && left + c < g.out_w ? gt_open(coming[c].at[j])
                                                         : 0;
            }
            fetch(min(row + 1, bottom + REACH - 2));
            GT_UNROLL for (int kh = 0; kh < KH; kh++) GT_UNROLL for (int kw = 0; kw < KW; kw++) {
                GT_UNROLL for (int c = 0; c < W; c++) GT_UNROLL for (int j = 0; j < N; j++)
                    totals[kh * KW + kw][j] += in[kh % SH][c * SW + kw][j] * recent[kh / SH][c][j];
            }
        }
    }
    /* A few taps at a time, for the shared memory's sake. */
    constexpr int LONGER = KH > KW ? KH : KW, ROUND = LONGER < 7 ? LONGER : 7;
    __shared__ float shares[ROUND][N][GT_BLOCK + 1];
    GT_UNROLL for (int from = 0; from < TAPS; from += ROUND) {
        __syncthreads();
        GT_UNROLL for (int t = 0; t < ROUND; t++) GT_UNROLL for (int j = 0; j < N; j++)
            shares[t][j][threadIdx.x] = totals[(from + t) % TAPS][j];
        __syncthreads();
        for (int i = threadIdx.x; i < min(ROUND, TAPS - from) * a.across * N; i += GT_BLOCK) {
            int t = i / (a.across * N), c = i % (a.across * N);
            float sum = 0;
            for (int at = c / N; at < GT_BLOCK / a.across * a.across; at += a.across)
                sum += shares[t][c % N][at];
            if (walk.start + c < g.in_c)
                ((float *)a.sums
                     .partials)[((gt_long)walk.part * TAPS + from + t) * g.in_c + walk.start + c] =
                    sum;
        }
    }
}

/* A block adds up 32 weights, each warp taking some of the parts. */
template <class T>
__global__ void gt_depthwise_total(gt_depthwise_arguments a, float factor, int adds) {
    GT_KERNEL_START
    __shared__ float warps[GT_BLOCK / 32][32];
    int side = a.g.kernel_w, count = a.g.kernel_h * side * a.g.in_c;
    int i = blockIdx.x * 32 + threadIdx.x % 32;
    float sum = 0;
#pragma unroll 4
    for (gt_long part = threadIdx.x / 32; i < count && part < a.sums.parts; part += GT_BLOCK / 32)
        sum += ((const float *)a.sums.partials)[part * count + i];
    warps[threadIdx.x / 32][threadIdx.x % 32] = sum;
    __syncthreads();
    if (threadIdx.x >= 32 || i >= count)
        return;
    GT_UNROLL for (int w = 1; w < GT_BLOCK / 32; w++) sum += warps[w][threadIdx.x];
    T &weight = gt_tap<T>(a, i % a.g.in_c, i / a.g.in_c / side, i / a.g.in_c % side);
    weight = gt_as<T>(sum * factor + (adds ? gt_open(weight) : 0));
}
