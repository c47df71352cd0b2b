#include "link.h"

enum { END = 0xC0, ESCAPE = 0xDB, ESCAPED_END = 0xDC, ESCAPED_ESCAPE = 0xDD };

/* A receiver's state. SPOILED frames end as damaged; SKIPPED ones end unnoticed. */
enum { PLAIN, ESCAPING, SPOILED, SKIPPED };

#define CRC_START 0xFFFFFFFFu
#define CRC_RESIDUE 0xDEBB20E3u /* what remains after a body and its own CRC */

/* The CRC-32 of zlib and Ethernet, four bits at a time. */
static uint32_t crc_add(uint32_t crc, uint8_t byte) {
    static const uint32_t table[16] = {
        0x00000000, 0x1DB71064, 0x3B6E20C8, 0x26D930AC, 0x76DC4190, 0x6B6B51F4,
        0x4DB26158, 0x5005713C, 0xEDB88320, 0xF00F9344, 0xD6D6A3E8, 0xCB61B38C,
        0x9B64C2B0, 0x86D3D2D4, 0xA00AE278, 0xBDBDF21C,
    };
    crc ^= byte;
    crc = (crc >> 4) ^ table[crc & 15];
    return (crc >> 4) ^ table[crc & 15];
}

void link_receive(link_receiver *receiver, uint8_t byte) {
    if (receiver->full || receiver->state == SKIPPED) {
        receiver->state = byte == END ? PLAIN : SKIPPED;
    } else if (byte == END) {
        receiver->full = receiver->size > 0 || receiver->state != PLAIN;
        if (receiver->state != PLAIN) {
            receiver->size = 0;
        }
        receiver->state = PLAIN;
    } else if (receiver->state == SPOILED || receiver->size >= receiver->capacity) {
        receiver->state = SPOILED;
    } else if (receiver->state == ESCAPING) {
        receiver->buffer[receiver->size++] = byte == ESCAPED_END ? END : ESCAPE;
        receiver->state = byte == ESCAPED_END || byte == ESCAPED_ESCAPE ? PLAIN : SPOILED;
    } else if (byte == ESCAPE) {
        receiver->state = ESCAPING;
    } else {
        receiver->buffer[receiver->size++] = byte;
    }
}

size_t link_check(const link_receiver *receiver) {
    uint32_t crc = CRC_START;
    for (size_t i = 0; i < receiver->size; i++) {
        crc = crc_add(crc, receiver->buffer[i]);
    }
    if (receiver->size < LINK_CRC_BYTES || crc != CRC_RESIDUE) {
        return 0;
    }
    return (size_t)receiver->size - LINK_CRC_BYTES;
}

void link_release(link_receiver *receiver) {
    receiver->size = 0;
    __asm__ volatile("" ::: "memory"); /* finish with the buffer before the interrupt has it */
    receiver->full = 0;
}

void link_begin(link_sender *sender) {
    sender->crc = CRC_START;
    sender->send(END);
}

void link_write(link_sender *sender, const void *data, size_t size) {
    for (const uint8_t *next = data; size > 0; size--) {
        uint8_t byte = *next++;
        sender->crc = crc_add(sender->crc, byte);
        if (byte == END || byte == ESCAPE) {
            sender->send(ESCAPE);
            byte = byte == END ? ESCAPED_END : ESCAPED_ESCAPE;
        }
        sender->send(byte);
    }
}

void link_end(link_sender *sender) {
    const uint32_t crc = ~sender->crc; /* every supported core is little-endian */
    link_write(sender, &crc, LINK_CRC_BYTES);
    sender->send(END);
}
