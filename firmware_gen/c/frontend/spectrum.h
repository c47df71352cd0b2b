/* ---- The spectrum of one frame -------------------------------------------------------------- */

#if FE_RADIX2
/* Joins the two halves of a transform whose length is not a power of 4, at half the scale. */
FE_APART void fe_radix2_pass(fe_int *data) {
    const fe_pair *w = fe_radix2_twiddles; /* (-cos, -sin) */
    FE_ROLLED
    for (fe_int *a = data, *c = data + FE_SIZE / 2; c != data + FE_SIZE; a += 2, c += 2, w++) {
        fe_int re = fe_dot(a[0] >> 1, c[0], w->re, c[1], w->im);
        fe_int im = fe_cross(a[1] >> 1, c[1], w->re, c[0], w->im);
        a[0] -= re, a[1] -= im;
        c[0] = re, c[1] = im;
    }
}
#endif

#if FE_TREND_BINS
/* Subtracts a straight line from the frame, by way of its spectrum, which few bins hold. Bin 0
 * measures the offset, and one low bin the drift. */
FE_APART void fe_remove_trend(fe_int *bin) {
    const fe_int *probe = bin + 2 * FE_DRIFT_BIN;
    fe_int offset = 2 * bin[0], drift = 4 * fe_dot(0, probe[0], FE_DRIFT_RE, probe[1], FE_DRIFT_IM);
    FE_ROLLED
    for (const fe_trend *t = fe_trends; t != fe_trends + FE_TREND_BINS; t++, bin += 2) {
        bin[0] = fe_dot(bin[0], offset, t->offset.re, drift, t->drift.re);
        bin[1] = fe_dot(bin[1], offset, t->offset.im, drift, t->drift.im);
    }
}
#endif

/* Writes bins 0 to FE_SIZE / 2 of the windowed frame as (re, im) pairs. The scale is fixed: 32 bits
 * hold a full-scale frame and still keep the rounding below the noise of 16-bit samples. */
static void fe_spectrum(const fe_sample *samples, fe_int *data) {
    fe_int re, im;
    fe_first_pass(samples, data);
    FE_RADIX4_PASS(data, fe_radix4_twiddles, 4);
    FE_RADIX4_PASS(data, fe_radix4_twiddles + 4, 16);
#if FE_SIZE >= 512
    FE_RADIX4_PASS(data, fe_radix4_twiddles + 20, 64);
#endif
#if FE_RADIX2
    fe_radix2_pass(data);
#endif
    fe_unpair(data);
    re = data[0], im = data[1];
    data[0] = re + im, data[1] = 0;
    data[FE_SIZE / 2 + 1] = -data[FE_SIZE / 2 + 1];
    data[FE_SIZE] = re - im, data[FE_SIZE + 1] = 0;
#if FE_TREND_BINS
    fe_remove_trend(data);
#endif
}
