/* The filters that compress a dataset's chunks. */
#include "filters.h"

#include <stdio.h>
#include <string.h>

enum { LZF = 32000 };

/* LZF is a list of runs, each with a first byte. Below 32, that many bytes and one more follow as
 * they are. Otherwise the run repeats earlier output: the top three bits are its length less 2, to
 * which a further byte adds if they are all set, and the other five and a last byte say how far
 * back it starts. Gives the size of the output, or 0 for damage; without `out` it only measures. */
static size_t expand(const unsigned char *in, size_t size, unsigned char *out) {
    size_t made = 0;
    for (const unsigned char *end = in + size; in < end;) {
        size_t first = *in++, length = first >> 5, left = (size_t)(end - in);
        if (length == 0) {
            if (first >= left)
                return 0;
            if (out)
                memcpy(out + made, in, first + 1);
            in += first + 1;
            made += first + 1;
            continue;
        }
        if (left < (length == 7 ? 2U : 1U))
            return 0;
        length += 2 + (length == 7 ? *in++ : 0);
        size_t back = ((first & 31) << 8 | *in++) + 1;
        if (back > made)
            return 0;
        for (size_t i = made; out && i < made + length; i++) /* it may overlap itself */
            out[i] = out[i - back];
        made += length;
    }
    return made;
}

/* h5py marks the filter as optional, so a chunk that this declines to compress is stored as it is.
 * Its third value is the size of a chunk, which the library would not check. */
static size_t filter_lzf(unsigned flags, size_t count, const unsigned *values, size_t size,
                         size_t *room, void **chunk) {
    size_t made = flags & H5Z_FLAG_REVERSE ? expand(*chunk, size, NULL) : 0;
    bool fits = count < 3 || values[2] == 0 || made >= values[2];
    unsigned char *out = made > 0 && fits ? H5allocate_memory(made, false) : NULL;
    if (!out)
        return 0;
    expand(*chunk, size, out);
    H5free_memory(*chunk);
    *chunk = out;
    return *room = made;
}

void gt_hdf5_add_lzf(void) {
    static const H5Z_class2_t lzf = {H5Z_CLASS_T_VERS,    LZF, true, true, "lzf",
                                     .filter = filter_lzf};
    if (H5Zfilter_avail(LZF) <= 0)
        H5Zregister(&lzf);
}

bool gt_hdf5_lacks_filter(hid_t properties, char *text, size_t room) {
    for (int i = 0; i < H5Pget_nfilters(properties); i++) {
        char name[48] = "";
        H5Z_filter_t filter =
            H5Pget_filter2(properties, (unsigned)i, NULL, NULL, NULL, sizeof name, name, NULL);
        if (filter > 0 && H5Zfilter_avail(filter) <= 0) {
            (void)snprintf(text, room, "missing filter %d%s%s", filter, *name ? ", " : "", name);
            return true;
        }
    }
    return false;
}
