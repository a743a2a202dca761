#define ZLIB_CONST

#include "gateway/http/coding.h"

#include <zlib.h>
#include <zstd.h>

#include "base/buffer.h"
#include "base/memory.h"

enum {
    ZLIB_GZIP_WRAPPER = 16,
    ZSTD_MAX_WINDOW_BITS = 23, /* RFC 9659 */
};

struct coding_decoder {
    const struct coding *coding;
    bool is_in_stream;
    z_stream zlib;
    ZSTD_DCtx *zstd;
    char *output;
};

/* Each gives NULL, or what is wrong with the input. */
static const char *step_zlib(struct coding_decoder *decoder, int window_bits, struct span *input, size_t *produced)
{
    z_stream *zlib = &decoder->zlib;
    /* RFC 1952, 2.2: another member may follow the first. */
    if (!decoder->is_in_stream && (zlib->state ? inflateReset(zlib) : inflateInit2(zlib, window_bits)) != Z_OK)
        return "out of memory";
    struct span offered = span_first(*input, CODING_STEP_BYTES);
    zlib->next_in = (const Bytef *)offered.ptr;
    zlib->avail_in = offered.len;
    zlib->next_out = (Bytef *)decoder->output;
    zlib->avail_out = CODING_STEP_BYTES;
    int status = inflate(zlib, Z_SYNC_FLUSH);
    *input = span_skip(*input, offered.len - zlib->avail_in);
    *produced = CODING_STEP_BYTES - zlib->avail_out;
    decoder->is_in_stream = status != Z_STREAM_END;
    if (status == Z_OK || status == Z_STREAM_END || status == Z_BUF_ERROR)
        return NULL;
    return zlib->msg ? zlib->msg : zError(status);
}

static const char *step_gzip(struct coding_decoder *decoder, struct span *input, size_t *produced)
{
    return step_zlib(decoder, MAX_WBITS + ZLIB_GZIP_WRAPPER, input, produced);
}

static const char *step_deflate(struct coding_decoder *decoder, struct span *input, size_t *produced)
{
    /* RFC 9110, 8.4.1.2: some servers leave out zlib's wrapper, whose first byte names the method. */
    bool is_wrapped = input->len && (*input->ptr & 0x8f) == Z_DEFLATED;
    return step_zlib(decoder, is_wrapped ? MAX_WBITS : -MAX_WBITS, input, produced);
}

/* RFC 8878, 3.1: a frame of data, or one to skip. The library also reads its formats from before 1.0, whose magic
 * numbers differ in this byte, and sets no limit on their windows. */
static bool begins_zstd_frame(char byte)
{
    return byte == (ZSTD_MAGICNUMBER & 0xff) || (byte & 0xf0) == (ZSTD_MAGIC_SKIPPABLE_START & 0xff);
}

static const char *step_zstd(struct coding_decoder *decoder, struct span *input, size_t *produced)
{
    if (!decoder->is_in_stream && !begins_zstd_frame(*input->ptr))
        return "unknown frame format";
    if (!decoder->zstd) {
        decoder->zstd = memory_require(ZSTD_createDCtx());
        ZSTD_DCtx_setParameter(decoder->zstd, ZSTD_d_windowLogMax, ZSTD_MAX_WINDOW_BITS);
    }
    ZSTD_inBuffer in = {.src = input->ptr, .size = input->len};
    ZSTD_outBuffer out = {.dst = decoder->output, .size = CODING_STEP_BYTES};
    size_t status = ZSTD_decompressStream(decoder->zstd, &out, &in);
    *input = span_skip(*input, in.pos);
    *produced = out.pos;
    decoder->is_in_stream = status != 0;
    return ZSTD_isError(status) ? ZSTD_getErrorName(status) : NULL;
}

static const struct coding {
    struct span name;
    const char *(*step)(struct coding_decoder *decoder, struct span *input, size_t *produced);
} codings[] = {
    {SPAN_INIT("gzip"), step_gzip}, {SPAN_INIT("x-gzip"), step_gzip}, {SPAN_INIT("deflate"), step_deflate},
    {SPAN_INIT("zstd"), step_zstd}, {SPAN_INIT("identity"), NULL},
};

static const struct coding *find_coding(struct span name)
{
    for (size_t i = 0; i < COUNT(codings); i++)
        if (span_equal_nocase(span_trim(name), codings[i].name))
            return &codings[i];
    return NULL;
}

static struct span narrowed(struct span offer, struct arena *arena)
{
    CLEANUP(buffer_free) struct buffer kept = {0};
    bool is_changed = false;
    for (struct span rest = offer, item; span_next(&rest, ',', &item);) {
        if (find_coding(span_first(item, span_find_byte(item, ';')))) {
            buffer_append(&kept, buffer_size(&kept) ? SPAN(", ") : SPAN(""));
            buffer_append(&kept, span_trim(item));
        } else {
            is_changed = true;
        }
    }
    return !is_changed ? offer : buffer_size(&kept) ? arena_copy(arena, buffer_view(&kept)) : SPAN("identity");
}

void coding_narrow_offer(struct http_fields *fields, struct arena *arena)
{
    for (size_t i = 0; i < fields->count; i++) {
        struct http_field *field = &fields->items[i];
        if (!span_equal_nocase(field->name, SPAN("Accept-Encoding")))
            continue;
        /* A range of compressed bytes cannot be decoded. */
        field->value = http_fields_find(fields, SPAN("Range")) ? SPAN("identity") : narrowed(field->value, arena);
    }
}

bool coding_decoder_new(const struct http_fields *fields, struct coding_decoder **out, struct error *error)
{
    const struct coding *found = NULL;
    for (size_t i = 0; i < fields->count; i++) {
        if (!span_equal_nocase(fields->items[i].name, SPAN("Content-Encoding")))
            continue;
        for (struct span rest = fields->items[i].value, item; span_next(&rest, ',', &item);) {
            const struct coding *coding = find_coding(item);
            if (span_trim(item).len == 0 || (coding && !coding->step))
                continue;
            if (!coding || found)
                return error_set(error, NULL, "its Content-Encoding is not one of gzip, deflate and zstd");
            found = coding;
        }
    }
    *out = found ? memory_new(sizeof **out) : NULL;
    if (found)
        **out = (struct coding_decoder){.coding = found, .output = memory_resize(NULL, CODING_STEP_BYTES, 1)};
    return true;
}

bool coding_decoder_step(struct coding_decoder *decoder, struct span *input, struct span *output, struct error *error)
{
    *output = (struct span){decoder->output, 0};
    const char *fault =
        input->len || decoder->is_in_stream ? decoder->coding->step(decoder, input, &output->len) : NULL;
    return !fault || error_set(error, NULL, "cannot decode the %s body: %s", decoder->coding->name.ptr, fault);
}

bool coding_decoder_end(const struct coding_decoder *decoder, struct error *error)
{
    return !decoder->is_in_stream || error_set(error, NULL, "the %s body is cut short", decoder->coding->name.ptr);
}

void coding_decoder_free(struct coding_decoder **decoder)
{
    if (!*decoder)
        return;
    inflateEnd(&(*decoder)->zlib);
    ZSTD_freeDCtx((*decoder)->zstd);
    memory_free(&(*decoder)->output);
    memory_free(decoder);
}
