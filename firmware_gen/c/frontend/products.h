/* Returns sum + x * p / 65536 + y * q / 65536. */
FE_INLINE fe_int fe_dot(fe_int sum, fe_int x, int32_t p, fe_int y, int32_t q) {
    return fe_scale_add(fe_scale_add(sum, x, p), y, q);
}

/* Returns sum + x * p / 65536 - y * q / 65536. */
FE_INLINE fe_int fe_cross(fe_int sum, fe_int x, int32_t p, fe_int y, int32_t q) {
    return fe_scale_add(sum - fe_scale_add(0, y, q), x, p);
}
