/* Tells Python how much memory to give the library. */
#include "scene.h"

const size_t host_listener_bytes = sizeof(scene_listener);
const size_t host_arena_bytes = sizeof(scene_arena);
