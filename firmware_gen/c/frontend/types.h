/* ---- The shapes of the tables. Angles are in Q15. ------------------------------------------- */

/* The twiddles w^k, w^2k and w^3k of one radix-4 butterfly: u = -cos, v = -sin and s = sin.
 * The signs make 0 and 90 degrees exact, and let a product be summed without a subtraction. */
typedef struct {
    int16_t u3, v3, s3, s1, u1, v1, u2, v2;
} fe_twiddles;

typedef struct {
    int16_t re, im;
} fe_pair;

/* The window at the four legs of a butterfly of the first pass, in Q15 and negated so that 1 is
 * exact; then how far the next butterfly's results are from this one's, or 0 after the last. */
typedef struct {
#if FE_FRAME == FE_SIZE
    int16_t ar, ai, cr, ci, br, bi, dr, di;
#else
    int16_t ar, ai, br, bi;
#endif
    int32_t jump;
} fe_weights;

/* The spectra of a frame's offset and of its drift, negated, at one bin. */
typedef struct {
    fe_pair offset, drift;
} fe_trend;

/* The bins between two corners of the mel triangles. The share of a bin's power that belongs to
 * the lower band is (last + slope * the number of bins after it) / 2^32. */
typedef struct {
    uint32_t bins, slope, last; /* the shares are multiples of 65536 */
} fe_segment;

/* One output of a bilinear resize: the two inputs that it lies between, and where. */
typedef struct {
    uint16_t low, high, weight;
} fe_tap;

/* int8 = (feature * gain / 65536 + bias) >> shift */
typedef struct {
    int32_t gain, bias, shift;
} fe_step;

#ifdef __GNUC__
#define FE_ALIGNED __attribute__((aligned(4))) /* for tables that are read a word at a time */
#else
#define FE_ALIGNED
#endif
