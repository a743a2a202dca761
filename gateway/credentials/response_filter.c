#include "gateway/credentials/response_filter.h"

#include "base/memory.h"
#include "gateway/credentials/scrub_websocket.h"
#include "gateway/http/coding.h"

enum { GRPC_PREFIX_BYTES = 5 };

enum framing { FRAMING_NONE, FRAMING_SIZED, FRAMING_GRPC, FRAMING_WEBSOCKET };

/* Each message is a flag byte, a length of four bytes, and that many more. */
struct grpc_position {
    size_t prefix_seen;
    uint32_t left;
};

struct response_filter {
    struct coding_decoder *decoder; /* NULL for a body that is not compressed */
    enum framing framing;           /* what tells where a message ends, so that its end is not held back */
    uint64_t sized_left;
    struct grpc_position grpc;
    struct scrub_websocket websocket;
    struct scrub_stream stream;
    struct buffer hits;
    bool has_more;
};

/* Fields whose names start like these are true only of the compressed bytes. */
static const char *const coded_form_fields[] = {
    "Content-Encoding", "Content-Length", "Content-MD5",     "Content-Digest", "Repr-Digest",
    "Digest",           "Accept-Ranges",  "x-amz-checksum-", "x-goog-hash",    "x-ms-content-crc64",
};

void response_filter_prepare(struct http_head *request, struct arena *arena)
{
    coding_narrow_offer(&request->fields, arena);
    /* A part of a compressed body cannot be searched. */
    struct http_field *offer = http_fields_find(&request->fields, SPAN("Accept-Encoding"));
    if (offer && http_fields_find(&request->fields, SPAN("Range")))
        http_fields_set(&request->fields, arena, offer->name, SPAN("identity"));
    http_fields_remove(&request->fields, SPAN("Sec-WebSocket-Extensions"));
    struct http_field *grpc_offer = http_fields_find(&request->fields, SPAN("grpc-accept-encoding"));
    if (grpc_offer)
        http_fields_set(&request->fields, arena, grpc_offer->name, SPAN("identity"));
}

struct response_filter *response_filter_new(const struct scrub_patterns *patterns)
{
    struct response_filter *filter = memory_new(sizeof *filter);
    filter->stream = (struct scrub_stream){.patterns = patterns, .hits = &filter->hits};
    return filter;
}

static void mask_fields(struct response_filter *filter, struct http_fields *fields, struct arena *arena)
{
    for (size_t i = 0; i < fields->count; i++) {
        struct http_field *field = &fields->items[i];
        /* It is a checked number, and the body's framing depends on it. */
        if (span_equal_nocase(field->name, SPAN("Content-Length")))
            continue;
        field->name = scrub_text(filter->stream.patterns, field->name, arena, &filter->hits);
        field->value = scrub_text(filter->stream.patterns, field->value, arena, &filter->hits);
    }
}

static bool is_grpc(const struct http_head *head)
{
    struct span type = http_fields_value(&head->fields, SPAN("Content-Type"));
    return span_drop_prefix(&type, SPAN("application/grpc")) && (type.len == 0 || span_has_byte(SPAN("+;"), *type.ptr));
}

static void drop_coded_form_fields(struct http_fields *fields)
{
    size_t kept = 0;
    for (size_t i = 0; i < fields->count; i++) {
        bool is_stale = false;
        for (size_t k = 0; k < COUNT(coded_form_fields); k++)
            is_stale |= span_starts_with_nocase(fields->items[i].name, span_view_string(coded_form_fields[k]));
        if (!is_stale)
            fields->items[kept++] = fields->items[i];
    }
    fields->count = kept;
}

static bool plan_body(struct response_filter *filter, struct http_head *head, struct error *error)
{
    if (head->status == 101) {
        filter->framing = FRAMING_WEBSOCKET;
        return !http_fields_find(&head->fields, SPAN("Sec-WebSocket-Extensions")) ||
               error_set(error, NULL, "the server chose a WebSocket extension that it was not offered");
    }
    if (head->body == HTTP_BODY_NONE || (head->body == HTTP_BODY_SIZED && head->body_bytes == 0))
        return true;
    if (!coding_decoder_new(&head->fields, &filter->decoder, error))
        return error_wrap(error, "cannot search the response for secrets");
    if (filter->decoder && head->status == 206)
        return error_set(error, "fetch it whole, with no Range header",
                         "cannot search a part of a compressed body for secrets");
    if (filter->decoder) {
        drop_coded_form_fields(&head->fields);
        head->body = HTTP_BODY_STREAMED;
        head->body_bytes = 0;
        head->ends_with_connection = false; /* the client can no longer see a cut in the coding */
    }
    filter->framing = is_grpc(head) ? FRAMING_GRPC : head->body == HTTP_BODY_SIZED ? FRAMING_SIZED : FRAMING_NONE;
    filter->sized_left = head->body_bytes;
    return true;
}

bool response_filter_head(struct response_filter *filter, struct http_head *head, struct arena *arena,
                          struct error *error)
{
    if (!plan_body(filter, head, error))
        return false;
    head->phrase = scrub_text(filter->stream.patterns, head->phrase, arena, &filter->hits);
    head->upgrade = scrub_text(filter->stream.patterns, head->upgrade, arena, &filter->hits);
    mask_fields(filter, &head->fields, arena);
    return true;
}

static bool follow_grpc(struct grpc_position *position, struct span bytes, struct error *error)
{
    while (bytes.len) {
        size_t count = 1;
        if (position->prefix_seen == GRPC_PREFIX_BYTES) {
            count = span_first(bytes, position->left).len;
            position->left -= count;
        } else if (position->prefix_seen++ > 0) {
            position->left = position->left << 8 | (uint8_t)*bytes.ptr;
        } else if (*bytes.ptr) {
            return error_set(error, "turn off the client's gRPC compression, which servers mirror",
                             "cannot search a compressed gRPC message for secrets");
        }
        if (position->prefix_seen == GRPC_PREFIX_BYTES && position->left == 0)
            position->prefix_seen = 0;
        bytes = span_skip(bytes, count);
    }
    return true;
}

static bool scrub(struct response_filter *filter, struct span bytes, struct scrubbed *output, struct error *error)
{
    enum scrub_boundary boundary = SCRUB_MORE_FOLLOWS;
    switch (filter->framing) {
    case FRAMING_WEBSOCKET:
        return scrub_websocket_feed(&filter->websocket, &filter->stream, bytes, &output->first, error);
    case FRAMING_GRPC:
        if (!follow_grpc(&filter->grpc, bytes, error))
            return false;
        boundary = filter->grpc.prefix_seen == 0 ? SCRUB_MESSAGE_ENDS : SCRUB_MORE_FOLLOWS;
        break;
    case FRAMING_SIZED:
        filter->sized_left -= bytes.len;
        boundary = filter->sized_left == 0 ? SCRUB_STREAM_ENDS : SCRUB_MORE_FOLLOWS;
        break;
    case FRAMING_NONE:
        break;
    }
    *output = scrub_stream_feed(&filter->stream, bytes, boundary);
    return true;
}

bool response_filter_step(struct response_filter *filter, struct span *input, struct filter_output *output,
                          struct error *error)
{
    struct span plain = *input;
    if (!filter->decoder)
        *input = span_skip(*input, plain.len);
    else if (!coding_decoder_step(filter->decoder, input, &plain, error))
        return false;
    filter->has_more = input->len > 0 || (filter->decoder && plain.len == CODING_STEP_BYTES);

    struct scrubbed scrubbed = {0};
    if (plain.len && !scrub(filter, plain, &scrubbed, error))
        return false;
    *output = (struct filter_output){scrubbed.first, scrubbed.second, filter->has_more};
    return true;
}

bool response_filter_is_holding(const struct response_filter *filter)
{
    return buffer_size(&filter->stream.held) > 0;
}

struct span response_filter_flush(struct response_filter *filter)
{
    /* With input waiting it is the client that is slow, and a workload could be so in order to cut a secret in two. */
    if (filter->has_more)
        return SPAN("");
    return filter->framing == FRAMING_WEBSOCKET ? scrub_websocket_flush(&filter->websocket, &filter->stream)
                                                : scrub_stream_flush(&filter->stream);
}

bool response_filter_end(struct response_filter *filter, struct span *last, struct error *error)
{
    if (filter->decoder && !coding_decoder_end(filter->decoder, error))
        return false;
    if (!scrub_websocket_is_between_frames(&filter->websocket))
        return error_set(error, NULL, "the server closed the WebSocket in the middle of a frame");
    *last = response_filter_flush(filter);
    return true;
}

void response_filter_trailers(struct response_filter *filter, struct http_fields *trailers, struct arena *arena)
{
    http_fields_remove(trailers, SPAN("Content-Length"));
    mask_fields(filter, trailers, arena);
}

bool response_filter_next_hit(struct response_filter *filter, size_t *credential, uint64_t *count)
{
    struct span hits = buffer_view(&filter->hits);
    if (hits.len == 0)
        return false;
    size_t alike = 1;
    while (alike < hits.len && hits.ptr[alike] == hits.ptr[0])
        alike++;
    *credential = (uint8_t)hits.ptr[0];
    *count = alike;
    buffer_consume(&filter->hits, alike);
    return true;
}

void response_filter_free(struct response_filter **filter)
{
    if (!*filter)
        return;
    coding_decoder_free(&(*filter)->decoder);
    scrub_websocket_free(&(*filter)->websocket);
    scrub_stream_free(&(*filter)->stream);
    buffer_free(&(*filter)->hits);
    memory_free(filter);
}
