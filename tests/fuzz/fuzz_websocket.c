/* A WebSocket server's frames. A client reads the same messages behind the scrubber, but for the secret. */
#include "base/cursor.h"
#include "tests/fuzz/secret_rig.h"

const struct seed fuzz_seeds[] = {
    {"one_frame", ACCEPTED("\x81\x1b" SECRET "\x82\0")},
    {"a_secret_across_frames", ACCEPTED("\x01\x07sk-T0p/\x89\x02hi\0\0\x80\x14s3cr+t&k3y=?>~9f8e7d")},
    {"long_lengths", ACCEPTED("\x02\x7e\0\x02x\n\x80\x7f\0\0\0\0\0\0\0\x01y")},
    {"a_secret_in_a_close", ACCEPTED("\x88\x1d\x03\xe8" SECRET)},
    {"a_masked_frame", REFUSED("\x81\x81maskx")},
};
const size_t fuzz_seed_count = COUNT(fuzz_seeds);

/* What a client makes of the frames, up to the first close. */
struct reading {
    struct buffer unfinished, messages, controls;
    struct buffer shape; /* each message's opcode and size */
};

static void read_frames(struct span bytes, struct reading *out)
{
    uint64_t opcode = 0, first = 0;
    for (struct cursor cursor = {.rest = bytes}; cursor.rest.len && first != 0x88;) {
        first = cursor_number(&cursor, 1);
        uint64_t size = cursor_number(&cursor, 1);
        REQUIRE(size < 0x80 && !(first & 0x70));
        struct span payload = size < 126 ? cursor_bytes(&cursor, size) : cursor_counted(&cursor, size == 126 ? 2 : 8);
        REQUIRE(!cursor.failed);
        if (first & 0x08) {
            buffer_append_byte(&out->controls, (char)first);
            buffer_append(&out->controls, payload);
            continue;
        }
        REQUIRE(!opcode != !(first & 0x0f));
        opcode |= first & 0x0f;
        buffer_append(&out->unfinished, payload);
        if (!(first & 0x80))
            continue;
        buffer_printf(&out->shape, "%u:%zu ", (unsigned)opcode, buffer_size(&out->unfinished));
        buffer_append(&out->messages, buffer_view(&out->unfinished));
        buffer_append_byte(&out->messages, '\n');
        buffer_clear(&out->unfinished);
        opcode = 0;
    }
}

static void reading_free(struct reading *reading)
{
    buffer_free(&reading->unfinished);
    buffer_free(&reading->messages);
    buffer_free(&reading->controls);
    buffer_free(&reading->shape);
}

static bool relay(struct pieces frames)
{
    CLEANUP(buffer_free) struct buffer out = {0};
    if (!filter_body((struct http_head){.status = 101}, frames, &out))
        return false;
    CLEANUP(reading_free) struct reading sent = {0}, received = {0};
    read_frames(frames.rest, &sent);
    read_frames(buffer_view(&out), &received);
    REQUIRE_SAME(buffer_view(&sent.shape), buffer_view(&received.shape));
    require_masked(buffer_view(&sent.messages), buffer_view(&received.messages));
    require_masked(buffer_view(&sent.controls), buffer_view(&received.controls));
    REQUIRE(!span_contains(buffer_view(&received.unfinished), SPAN(SECRET)));
    return true;
}

bool fuzz_one(struct span input, unsigned chance)
{
    bool is_good = relay(pieces_whole(input));
    REQUIRE(is_good == relay(pieces_cut(input, chance)));
    return is_good;
}
