/* Frames on a byte stream: SLIP (RFC 1055) around a body and its CRC-32. */
#ifndef LINK_H
#define LINK_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define LINK_CRC_BYTES 4

/* Holds one frame. Zero it, then set `buffer` and `capacity` (the body and its CRC). */
typedef struct {
    uint8_t *buffer;
    uint16_t capacity;
    uint16_t size;
    uint8_t state;
    volatile uint8_t full; /* a frame has ended, and the buffer is the reader's until released */
} link_receiver;

/* Take one byte from the wire. It may interrupt the two calls below. While a frame is held,
 * further frames are dropped whole. */
void link_receive(link_receiver *receiver, uint8_t byte);

/* Return the size of the held frame's body, or 0 if the frame is damaged or too long. */
size_t link_check(const link_receiver *receiver);

/* Give the buffer back for the next frame. */
void link_release(link_receiver *receiver);

/* Sends a frame as it is written, without a buffer. Set `send`. */
typedef struct {
    void (*send)(uint8_t byte);
    uint32_t crc;
} link_sender;

void link_begin(link_sender *sender);
void link_write(link_sender *sender, const void *data, size_t size);
void link_end(link_sender *sender);

#ifdef __cplusplus
}
#endif

#endif
