/*
 * The one-dimensional transforms of Winograd's F(m, 3), for m = 4 and 2. All arithmetic is modulo
 * 2^32. `spread` takes inputs to points, and adds `lift` to each. `collect` takes the points' sums
 * to m outputs, which come out 24 or 2 times too large.
 */

INLINE void spread4(uword_t *to, int stride, uint32_t lift, uint32_t d0, uint32_t d1, uint32_t d2,
                    uint32_t d3, uint32_t d4, uint32_t d5) {
    d4 += lift;
    d5 += lift;
    const uint32_t even = d4 - d2, odd = d3 - d1;
    to[0] = even + 4 * (d0 - d2);
    to[5 * stride] = d5 - d3 - 4 * odd;
    to[3 * stride] = even + 2 * odd;
    to[4 * stride] = even - 2 * odd;
    const uint32_t steep_even = d4 - 4 * d2, steep_odd = d3 - 4 * d1;
    to[1 * stride] = steep_even + steep_odd;
    to[2 * stride] = steep_even - steep_odd;
}

INLINE void spread2(uword_t *to, int stride, uint32_t lift, uint32_t d0, uint32_t d1, uint32_t d2,
                    uint32_t d3) {
    to[0] = d0 - d2 + lift;
    to[1 * stride] = d2 + lift + d1;
    to[2 * stride] = d2 + lift - d1;
    to[3 * stride] = d1 - d3 + lift;
}

INLINE void collect4(uint32_t *to, int to_stride, const uword_t *m, int stride) {
    const uint32_t near_sum = m[1 * stride] + m[2 * stride];
    const uint32_t near_gap = m[1 * stride] - m[2 * stride];
    const uint32_t far_sum = m[3 * stride] + m[4 * stride];
    const uint32_t far_gap = m[3 * stride] - m[4 * stride];
    const uint32_t first = m[0], last = m[5 * stride];
    to[0] = first + near_sum + far_sum;
    to[1 * to_stride] = near_gap + 2 * far_gap;
    to[2 * to_stride] = near_sum + 4 * far_sum;
    to[3 * to_stride] = near_gap + 8 * far_gap + 2 * last;
}

INLINE void collect2(uint32_t *to, int to_stride, const uword_t *m, int stride) {
    const uint32_t m1 = m[1 * stride], m2 = m[2 * stride], m3 = m[3 * stride];
    to[0] = m[0] + m1 + m2;
    to[to_stride] = m1 - m2 - m3;
}

/* Bytes 0 and 2, or 1 and 3, of a word of unsigned bytes, as its two halves. */
INLINE uint32_t even_bytes(uint32_t word) {
    return word & UINT32_C(0x00ff00ff);
}

INLINE uint32_t odd_bytes(uint32_t word) {
#if HAS_DSP
    __asm__("uxtb16 %0, %1, ror #8" : "=r"(word) : "r"(word));
    return word;
#else
    return even_bytes(word >> 8);
#endif
}
