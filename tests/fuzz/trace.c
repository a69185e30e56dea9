/* Any bytes as a trace, with checksums and compression put right so that they get past the first checks. */
#include "reading.h"
#include "support/builder.h"
#include "target.h"

/* Each record gets a kind that exists and a size that fits, so that few mutations make the encoder refuse. */
static void mend_records(byte_vec *records, const uint8_t *data, size_t size)
{
    for (size_t at = 0, taken; at + sizeof(uint32_t) <= size; at += taken) {
        uint32_t tag;
        memcpy(&tag, data + at, sizeof tag);
        enum record_kind kind = tag_kind(tag) % RECORD_KIND_COUNT;
        taken = record_size(MAX(MAX(tag_size(tag) % 512, record_layouts[kind].size), sizeof tag), 0);
        if (taken > size - at || records->count + taken > RING_BYTES)
            return;
        tag = record_tag(kind, taken);
        append_bytes(records, &tag, sizeof tag);
        append_bytes(records, data + at + sizeof tag, taken - sizeof tag);
    }
}

static void append_encoded(byte_vec *file, const struct chunk_header *about, const uint8_t *data, size_t size)
{
    static struct encoder *encoder;
    REQUIRE(encoder || (encoder = encoder_create()));
    byte_vec records = {0};
    mend_records(&records, data, size);
    const struct chunk_header *chunk =
        encode_chunk(encoder, about, (struct record_bytes){{records.items}, {records.count}});
    REQUIRE(chunk);
    append_bytes(file, chunk, chunk_size(chunk));
    VEC_FREE(&records);
}

static void append_piece(byte_vec *file, const uint8_t *piece, size_t size)
{
    struct chunk_header header = {0};
    if (size >= sizeof header)
        memcpy(&header, piece, sizeof header);
    char form = header.magic[strlen(PIECE_MARK)];
    if (form == PIECE_COLUMNS)
        append_packed(file, header, piece + sizeof header, size - sizeof header);
    else if (form == PIECE_RECORDS)
        append_encoded(file, &header, piece + sizeof header, size - sizeof header);
    else if (size > sizeof header.magic)
        append_bytes(file, piece + sizeof header.magic, size - sizeof header.magic);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    byte_vec file = {0};
    for (size_t at = 0, next; at < size; at = next) {
        const uint8_t *mark = memmem(data + at + 1, size - at - 1, PIECE_MARK, strlen(PIECE_MARK));
        next = mark ? (size_t)(mark - data) : size;
        append_piece(&file, data + at, next - at);
    }
    scratch_write("trace.bin", file.items, file.count);
    VEC_FREE(&file);
    /* The first header's frame size, which sealing overwrites. */
    read_saved_trace(size > 4 ? data[4] : 0, true);
    return 0;
}
