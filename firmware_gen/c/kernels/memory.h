/* Copying without a C library, and fetching padded regions from rows that lie anywhere. */

#if defined(__GNUC__) && defined(__ARM_FEATURE_UNALIGNED)
typedef uint32_t __attribute__((may_alias, aligned(1))) loose_word_t;
#define BY_WORDS(addresses) 1
#else
typedef uword_t loose_word_t;
#define BY_WORDS(addresses) (((addresses) & 3) == 0)
#endif

/* Reads four bytes at any address. */
INLINE uint32_t loose_word(const int8_t *from) {
#if defined(__GNUC__) && defined(__ARM_FEATURE_UNALIGNED)
    return *AS_CONST(loose_word_t, from);
#else
    const uint8_t *bytes = (const uint8_t *)from;
    return bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24;
#endif
}

OUTLINE void copy(int8_t *to, const int8_t *from, int32_t bytes) {
    const uintptr_t addresses = (uintptr_t)to | (uintptr_t)from;
#if defined(__GNUC__) && defined(__thumb__)
    if ((addresses & 3) == 0) {
        for (; bytes >= 32; bytes -= 32) {
            __asm__ volatile("ldmia %1!, {r3, r4, r5, r6}\n\tstmia %0!, {r3, r4, r5, r6}\n\t"
                             "ldmia %1!, {r3, r4, r5, r6}\n\tstmia %0!, {r3, r4, r5, r6}"
                             : "+l"(to), "+l"(from)
                             :
                             : "r3", "r4", "r5", "r6", "memory");
        }
    }
#endif
    if (BY_WORDS(addresses)) {
        for (; bytes >= 4; bytes -= 4, to += 4, from += 4) {
            *AS(loose_word_t, to) = *AS_CONST(loose_word_t, from);
        }
    }
    for (; bytes > 0; bytes--) {
        *to++ = *from++;
    }
}

OUTLINE void fill(int8_t *to, int8_t value, int32_t bytes) {
    if (BY_WORDS((uintptr_t)to)) {
        const uint32_t word = (uint8_t)value * UINT32_C(0x01010101);
        for (; bytes >= 16; bytes -= 16, to += 16) {
            loose_word_t *words = AS(loose_word_t, to);
            words[0] = words[1] = words[2] = words[3] = word;
        }
        for (; bytes >= 4; bytes -= 4, to += 4) {
            *AS(loose_word_t, to) = word;
        }
    }
    for (; bytes > 0; bytes--) {
        *to++ = value;
    }
}

/* A tensor, and the size of the regions that a layer takes from it. */
typedef struct {
    const offset_t *starts; /* where each group of 2^shift rows begins */
    int32_t shift;
    int32_t height;
    int32_t row_bytes;
    int32_t rows;  /* of a region */
    int32_t pitch; /* bytes in a region's row */
    int8_t padding;
} region_t;

/* Copies the region that begins at row y and byte x. What lies outside the tensor is padding. */
OUTLINE void fetch(int8_t *to, const region_t *region, const int8_t *base, int32_t y, int32_t x) {
    const int32_t pitch = region->pitch, mask = (INT32_C(1) << region->shift) - 1;
    const int32_t left = clip(-x, 0, pitch);
    const int32_t inside = clip(region->row_bytes - (x + left), 0, pitch - left);
    const int32_t top = clip(-y, 0, region->rows);
    const int32_t stop = inside ? least(y + region->rows, region->height) : 0;
    int8_t *const end = to + region->rows * pitch;
    int32_t gap = top * pitch + left; /* padding that is due before the next copy */

    for (y += top; y < stop;) {
        const int32_t within = y & mask;
        /* Whole rows that follow each other go in one copy. */
        const int whole = inside == pitch && pitch == region->row_bytes;
        const int32_t rows = whole ? least(stop - y, mask + 1 - within) : 1;
        const int32_t offset = region->starts[y >> region->shift] + within * region->row_bytes;
        if (gap) {
            fill(to, region->padding, gap);
        }
        copy(to + gap, base + (offset + x + left), rows * inside);
        to += gap + rows * inside;
        gap = pitch - inside;
        y += rows;
    }
    if (to != end) {
        fill(to, region->padding, (int32_t)(end - to));
    }
}
