/* ---- From a spectrum to one frame's features ------------------------------------------------ */

#if FE_BANDS
#if FE_DSP
// clang-format off
#define FE_ADD_BIN                                                                                 \
    "ldrd   %[x], %[y], [%[bin]], #8\n"                                                            \
    "adds   %[sums_low], %[sums_low], %[low]\n"                                                    \
    "adc    %[sums_high], %[sums_high], %[high]\n"                                                 \
    "smlal  %[low], %[high], %[x], %[x]\n"                                                         \
    "smlal  %[low], %[high], %[y], %[y]\n"

/* The twin of the plain C below. */
FE_INLINE fe_wide fe_share(const fe_segment **segment, const fe_int **bin, fe_wide *sum) {
    uint32_t low = 0, high = 0, sums_low = 0, sums_high = 0, n, x, y;
    __asm__("ldr    %[n], [%[segment]], #12\n"
            "lsrs   %[n], %[n], #1\n"
            "bcs    2f\n" /* an odd count enters the loop half way */
            "beq    3f\n"
            "subs   %[n], #1\n"
            "1:\n" FE_ADD_BIN
            "2:\n" FE_ADD_BIN
            "subs   %[n], #1\n"
            "bcs    1b\n"
            "3:\n"
            "ldrd   %[x], %[y], [%[segment], #-8]\n"
            "umull  %[n], %[sums_low], %[sums_low], %[x]\n"
            "umull  %[x], %[n], %[low], %[y]\n"
            "ldr    %[x], [%[segment], #-8]\n"
            "umaal  %[sums_low], %[n], %[sums_high], %[x]\n"
            "umlal  %[sums_low], %[n], %[high], %[y]\n"
            : [segment] "+r"(*segment), [bin] "+r"(*bin), [low] "+r"(low), [high] "+r"(high),
              [sums_low] "+r"(sums_low), [sums_high] "+r"(sums_high), [n] "=&r"(n), [x] "=&r"(x),
              [y] "=&r"(y)
            :
            : "cc", "memory");
    *sum = (uint64_t)high << 32 | low;
    return (uint64_t)n << 32 | sums_low;
}
// clang-format on
#else
/* Sums the power of a segment's bins, returns the lower band's share, and moves both pointers on.
 * A triangle's side is a straight line, so the sum of the running sums does the weighting. */
FE_INLINE fe_wide fe_share(const fe_segment **segment, const fe_int **bin, fe_wide *sum) {
    const fe_segment *s = (*segment)++;
    fe_wide sums = 0;
    *sum = 0;
    for (const fe_int *end = *bin + 2 * s->bins; *bin != end; *bin += 2) {
        sums += *sum;
        *sum = fe_add_power(*sum, (*bin)[0], (*bin)[1]);
    }
    return fe_portion(sums, s->slope) + fe_portion(*sum, s->last);
}
#endif

/* Writes the level of each mel band. `levels` must not be ahead of `bin`. */
FE_APART void fe_mel(const fe_int *bin, fe_int *levels) {
    const fe_segment *segment = fe_segments;
    fe_wide sum, falling, rising;
    bin += 2 * FE_FIRST_BIN;
    falling = fe_share(&segment, &bin, &sum);
    do {
        rising = sum - falling;
        falling = fe_share(&segment, &bin, &sum);
        *levels++ = fe_level(rising + falling);
    } while (segment != fe_segments + FE_BANDS + 1);
}
#else
FE_INLINE fe_int fe_bin_level(const fe_int *spectrum, int bin) {
    return fe_level(fe_add_power(0, spectrum[2 * bin], spectrum[2 * bin + 1]));
}
#endif

/* Computes FE_COLUMNS features of FE_FRAME samples. `spectrum` is FE_SIZE + 2 words of scratch. */
static void fe_columns(const fe_sample *samples, fe_int *spectrum, fe_int *columns) {
    fe_spectrum(samples, spectrum);
#if FE_CEPSTRAL
    const int16_t *cosine = fe_cosines;
    fe_mel(spectrum, spectrum);
    FE_ROLLED
    for (int i = 0; i < FE_COLUMNS; i++) {
        fe_int sum = 0;
        FE_ROLLED
        for (int band = 0; band < FE_BANDS; band++)
            sum = fe_scale_add(sum, spectrum[band], *cosine++);
        columns[i] = sum;
    }
#elif FE_BANDS
    fe_mel(spectrum, columns);
#elif FE_RESIZED
    FE_ROLLED
    for (const fe_tap *tap = fe_column_taps; tap != fe_column_taps + FE_COLUMNS; tap++) {
        fe_int low = fe_bin_level(spectrum, tap->low);
        *columns++ = fe_blend(low, fe_bin_level(spectrum, tap->high), tap->weight);
    }
#else
    FE_ROLLED
    for (int i = 0; i < FE_COLUMNS; i++)
        columns[i] = fe_bin_level(spectrum, i);
#endif
}

/* Writes one row of a resize from the two frames that it lies between. `row` may be either. */
FE_INLINE void fe_blend_frames(const int32_t *low, const int32_t *high, int32_t weight,
                               int32_t *row) {
    FE_ROLLED
    for (int i = 0; i < FE_COLUMNS; i++)
        row[i] = fe_blend32(low[i], high[i], weight);
}
