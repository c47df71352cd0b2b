/* ---- The FFT's passes in plain C. Data is (re, im) pairs of 32 bits. ------------------------ */

/* Windows the samples, takes each pair of them as a complex number, and makes the first radix-4
 * pass, which has no twiddles. The results land in bit-reversed order. */
FE_APART void fe_first_pass(const fe_sample *samples, fe_int *out) {
    for (const fe_weights *w = fe_window; w != fe_window + FE_SIZE / 8; out += w++->jump) {
        const fe_sample *a = samples, *b = a + FE_SIZE / 4;
        fe_int ar = a[0] * w->ar, ai = a[1] * w->ai, br = b[0] * w->br, bi = b[1] * w->bi;
#if FE_FRAME == FE_SIZE
        const fe_sample *c = a + FE_SIZE / 2, *d = b + FE_SIZE / 2;
        fe_int cr = c[0] * w->cr, ci = c[1] * w->ci, dr = d[0] * w->dr, di = d[1] * w->di;
#else /* the second half is padding */
        fe_int cr = 0, ci = 0, dr = 0, di = 0;
#endif
        fe_int x = (ar + cr) >> FE_SHIFT, y = (br + dr) >> FE_SHIFT;
        out[0] = x + y, out[4] = x - y;
        x = (ai + ci) >> FE_SHIFT, y = (bi + di) >> FE_SHIFT;
        out[1] = x + y, out[5] = x - y;
        x = (ar - cr) >> FE_SHIFT, y = (bi - di) >> FE_SHIFT;
        out[2] = x + y, out[6] = x - y;
        x = (ai - ci) >> FE_SHIFT, y = (br - dr) >> FE_SHIFT;
        out[3] = x - y, out[7] = x + y;
        samples += 2;
    }
}

/* Joins each four transforms of `length` points into one, at half the scale. */
#define FE_RADIX4_PASS fe_radix4_pass
FE_APART void fe_radix4_pass(fe_int *data, const fe_twiddles *twiddles, int length) {
    for (fe_int *end = data + FE_SIZE; data != end; data += 8 * length) {
        const fe_twiddles *w = twiddles;
        for (int k = length - 1; k >= 0; k--, w++) {
            fe_int *a = data + 2 * k, *c = a + 2 * length, *b = c + 2 * length, *d = b + 2 * length;
            fe_int dr = fe_dot(0, d[0], w->u3, d[1], w->v3);
            fe_int di = fe_dot(0, d[0], w->s3, d[1], w->u3);
            fe_int sum_r = fe_dot(dr, b[0], w->u1, b[1], w->v1), diff_r = 2 * dr - sum_r;
            fe_int sum_i = fe_dot(di, b[0], w->s1, b[1], w->u1), diff_i = 2 * di - sum_i;
            fe_int odd_r = fe_dot(a[0] >> 1, c[0], w->u2, c[1], w->v2), even_r = a[0] - odd_r;
            fe_int odd_i = fe_cross(a[1] >> 1, c[1], w->u2, c[0], w->v2), even_i = a[1] - odd_i;
            a[0] = even_r - sum_r, a[1] = even_i - sum_i;
            c[0] = odd_r + diff_i, c[1] = odd_i - diff_r;
            b[0] = even_r + sum_r, b[1] = even_i + sum_i;
            d[0] = odd_r - diff_i, d[1] = odd_i + diff_r;
        }
    }
}

/* Turns the transform of the paired samples into the real signal's, two mirrored bins at a time. */
FE_APART void fe_unpair(fe_int *data) {
    const fe_pair *w = fe_unpair_twiddles;
    for (fe_int *a = data + 2, *b = data + FE_SIZE - 2; a != b; a += 2, b -= 2, w++) {
        fe_int even_r = a[0] + b[0], even_i = a[1] - b[1], odd_r = a[1] + b[1], odd_i = b[0] - a[0];
        fe_int re = fe_dot(even_r >> 1, odd_r, w->re, odd_i, w->im);
        fe_int im = fe_cross(even_i >> 1, odd_i, w->re, odd_r, w->im);
        a[0] = re, a[1] = im;
        b[0] = even_r - re, b[1] = im - even_i;
    }
}
