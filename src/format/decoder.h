/* Turns a chunk back into records, one at a time. Any bytes are safe to pass. */
#pragma once

#include "base/vec.h"
#include "format/chunk.h"
#include "format/records.h"

struct chunk_string {
    const char *chars; /* with no NUL at its end */
    size_t length;
};

struct column_cursor {
    const uint8_t *head, *heads_end;
    const uint8_t *tail, *tails_end;
    uint64_t previous;
    uint64_t run;
};

/* Zeroed, it is ready for decoder_open(), which may be called again for each chunk. */
struct decoder {
    VEC(uint8_t) body;
    VEC(struct chunk_string) strings; /* what a decoded TEXT field indexes */
    struct column_cursor columns[RECORD_KIND_COUNT][RECORD_MAX_FIELDS];
    uint64_t ticks;
    bool malformed;
};

bool decoder_open(struct decoder *decoder, const struct chunk_header *header, const void *packed);

/* Returns false at the chunk's end, or with `malformed` set. Kinds from later releases are passed over. */
bool decoder_next(struct decoder *decoder, union record *out);

void decoder_free(struct decoder *decoder);
