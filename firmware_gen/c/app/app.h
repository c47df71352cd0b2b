/* The application that `edgeasc verify` and `edgeasc listen` talk to, on any hardware.
 * A port calls the app_ functions and supplies the port_ functions. */
#ifndef APP_H
#define APP_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define APP_BLOCK_SAMPLES 128 /* the microphone delivers 8 ms at a time */

/* Call once, before any other. */
void app_start(void);

/* Hand over one byte from the host, from the main loop or from an interrupt. */
void app_receive(uint8_t byte);

/* Tell whether app_poll has work, so that a port can sleep when it has none. */
int app_busy(void);

/* Answer a request, or report what the microphone heard. Call from the main loop. */
void app_poll(void);

/* The next three belong in the microphone's interrupt, which goes on while the network runs. */

/* Return where the microphone's next block goes. A DMA driver may ask one block ahead. */
int16_t *app_next_block(void);

/* Say that the oldest block from app_next_block is filled. This runs the front end on it. */
void app_block_filled(void);

/* Say that app_block_filled took longer than a block lasts, so that samples were lost. */
void app_overrun(void);

/* Send one byte to the host. It may wait for room, but must leave interrupts running. */
void port_send(uint8_t byte);

/* Return a count of processor cycles that wraps at 2^32. */
uint32_t port_cycles(void);

/* Return the bytes of stack never used so far, or UINT32_MAX if the port cannot tell. */
uint32_t port_stack_spare(void);

/* Start delivering blocks of mono samples at 16 kHz. Return 0 if there is no microphone. */
int port_microphone_start(void);

/* Stop the microphone. No block may be written after it returns. */
void port_microphone_stop(void);

#ifdef __cplusplus
}
#endif

#endif
