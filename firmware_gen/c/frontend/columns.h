/* ---- From a spectrum to one frame's features ------------------------------------------------ */

#if FE_BANDS
/* Writes the level of each mel band. A triangle's side is a straight line, so a running sum and
 * the sum of those sums weight every bin without a multiplication. `levels` may be `bin`. */
FE_APART void fe_mel(const fe_int *bin, fe_int *levels) {
    fe_wide rising = 0;
    bin += 2 * FE_FIRST_BIN;
    for (int i = 0; i <= FE_BANDS; i++) {
        const fe_segment *segment = &fe_segments[i];
        fe_wide sum = 0, sum_of_sums = 0, falling;
        for (const fe_int *end = bin + 2 * segment->bins; bin != end; bin += 2) {
            sum_of_sums += sum;
            sum = fe_add_power(sum, bin[0], bin[1]);
        }
        falling = fe_portion(sum_of_sums, segment->slope) + fe_portion(sum, segment->last);
        if (i > 0)
            *levels++ = fe_level(rising + falling);
        rising = sum - falling;
    }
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
    for (int i = 0; i < FE_COLUMNS; i++) {
        fe_int sum = 0;
        for (int band = 0; band < FE_BANDS; band++)
            sum = fe_scale_add(sum, spectrum[band], *cosine++);
        columns[i] = sum;
    }
#elif FE_BANDS
    fe_mel(spectrum, columns);
#elif FE_RESIZED
    for (const fe_tap *tap = fe_column_taps; tap != fe_column_taps + FE_COLUMNS; tap++) {
        fe_int low = fe_bin_level(spectrum, tap->low);
        *columns++ = fe_blend(low, fe_bin_level(spectrum, tap->high), tap->weight);
    }
#else
    for (int i = 0; i < FE_COLUMNS; i++)
        columns[i] = fe_bin_level(spectrum, i);
#endif
}

/* Writes one row of a resize from the two frames that it lies between. `row` may be either. */
FE_INLINE void fe_blend_frames(const int32_t *low, const int32_t *high, int32_t weight,
                               int32_t *row) {
    for (int i = 0; i < FE_COLUMNS; i++)
        row[i] = fe_blend32(low[i], high[i], weight);
}
