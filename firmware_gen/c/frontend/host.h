/* ---- What Python calls: whole clips, in batches --------------------------------------------- */

/* Computes the frames that begin at `starts`, FE_LANES at a time. */
static void host_frames(const int16_t *clip, const int32_t *starts, size_t count, int32_t *out) {
    fe_int samples[FE_FRAME], spectrum[FE_SIZE + 2], columns[FE_COLUMNS];
    for (int i = FE_WINDOW; i < FE_FRAME; i++)
        samples[i] = 0;
    for (size_t first = 0; first < count; first += FE_LANES) {
        size_t lanes = count - first < FE_LANES ? count - first : FE_LANES;
        const int16_t *frame[FE_LANES];
        for (size_t lane = 0; lane < FE_LANES; lane++)
            frame[lane] = clip + starts[first + lane % lanes];
        fe_transpose(frame, samples);
        fe_columns(samples, spectrum, columns);
        for (size_t lane = 0; lane < lanes; lane++)
            for (int i = 0; i < FE_COLUMNS; i++)
                *out++ = ((const int32_t *)&columns[i])[lane];
    }
}

/* Writes `frames` rows of features for each clip. */
void host_features(const int16_t *pcm, size_t clips, size_t samples, const int32_t *starts,
                   size_t frames, int32_t *out) {
    for (size_t clip = 0; clip < clips; clip++)
        host_frames(pcm + clip * samples, starts, frames, out + clip * frames * FE_COLUMNS);
}

/* Resizes each clip's `frames` rows to `rows`. */
void host_resize(const int32_t *in, size_t clips, size_t frames, const fe_tap *taps, size_t rows,
                 int32_t *out) {
    for (; clips; clips--, in += frames * FE_COLUMNS)
        for (const fe_tap *tap = taps; tap != taps + rows; tap++, out += FE_COLUMNS)
            fe_blend_frames(in + tap->low * FE_COLUMNS, in + tap->high * FE_COLUMNS, tap->weight,
                            out);
}

void host_quantize(const int32_t *in, size_t rows, const fe_step *steps, int8_t *out) {
    for (size_t row = 0; row < rows; row++)
        fe_quantize(in + row * FE_COLUMNS, out + row * FE_COLUMNS, FE_COLUMNS, steps, 1);
}
