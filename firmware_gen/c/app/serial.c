/* The bytes that wait for the UART's interrupt to send them. */
#include "board.h"

#define QUEUE_BYTES 16 /* a power of two, so that the counters can wrap */

static volatile uint8_t queue[QUEUE_BYTES], written, taken, sending;

void port_send(uint8_t byte) {
    while ((uint8_t)(written - taken) == QUEUE_BYTES) {
        wait_for_interrupt(); /* a full queue has more interrupts to come */
    }
    queue[written % QUEUE_BYTES] = byte;
    written++;
    if (!sending) {
        sending = 1;
        board_transmit();
    }
}

int serial_next(void) {
    if (taken == written) {
        sending = 0;
        return -1;
    }
    return queue[taken++ % QUEUE_BYTES];
}
