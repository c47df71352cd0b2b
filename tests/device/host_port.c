/* The application's port to this computer: the tests are its UART and its microphone. */
#include <stddef.h>
#include <string.h>

#include "app.h"

static uint8_t sent[1 << 16];
static size_t sent_size;
static uint32_t cycles;

uint32_t cycle_step = 1;
int microphone_fitted = 1, microphone_on;

void port_send(uint8_t byte) {
    sent[sent_size++ % sizeof sent] = byte;
}

uint32_t port_cycles(void) {
    return cycles += cycle_step;
}

uint32_t port_stack_spare(void) {
    return UINT32_MAX;
}

int port_microphone_start(void) {
    return microphone_on = microphone_fitted;
}

void port_microphone_stop(void) {
    microphone_on = 0;
}

void host_hear(const int16_t *block) {
    memcpy(app_next_block(), block, APP_BLOCK_SAMPLES * sizeof *block);
    app_block_filled();
}

/* Deliver `size` bytes, run the main loop, and return the size of what it wrote to `reply`. */
size_t host_exchange(const uint8_t *bytes, size_t size, uint8_t *reply) {
    sent_size = 0;
    for (size_t i = 0; i < size; i++) {
        app_receive(bytes[i]);
        app_poll();
    }
    app_poll();
    memcpy(reply, sent, sent_size);
    return sent_size;
}
