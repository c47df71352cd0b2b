/* Feeds a library in chunks of one size, on the host or on an emulated core. */
#include "scene.h"

static scene_clip clip;
static scene_listener listener;
static scene_arena arena;

const uint32_t state_bytes = sizeof listener;

typedef struct {
    scene_features features;
    scene_scores scores;
} clip_result;

int run_clip(const int16_t *pcm, size_t chunk, clip_result *result) {
    bool complete = false;
    scene_clip_start(&clip, &result->features);
    for (size_t left = SCENE_CLIP_SAMPLES; left; pcm += chunk, left -= chunk) {
        chunk = chunk < left ? chunk : left;
        complete = scene_clip_push(&clip, pcm, chunk);
    }
    return complete ? scene_classify(&result->features, &result->scores, &arena) : -1;
}

/* Polls after each push, and writes the window, the number missed and the scores of each decision.
 */
int run_listener(const int16_t *pcm, size_t left, size_t chunk, int8_t *out) {
    int decisions = 0;
    scene_listener_start(&listener);
    for (; left; pcm += chunk, left -= chunk) {
        scene_decision decision;
        chunk = chunk < left ? chunk : left;
        scene_listener_push(&listener, pcm, chunk);
        if (scene_listener_poll(&listener, &arena, &decision)) {
            decisions++;
            *out++ = (int8_t)decision.window;
            *out++ = (int8_t)decision.missed;
            for (int i = 0; i < SCENE_CLASSES; i++)
                *(volatile int8_t *)out++ = decision.scores[i];
        }
    }
    return decisions;
}
