#include "gateway/inspect/usage.h"

#include "base/memory.h"
#include "gateway/http/coding.h"

enum { BYTES_PER_TOKEN = 4, KEY_BYTES = 32, KEPT_DEPTH = 3 };

#define MAX_COUNT UINT64_C(1000000000000)

enum share { SHARE_INPUT, SHARE_OUTPUT, SHARE_TOTAL, SHARE_COUNT };

/* A stream repeats these as they grow, so the largest value of each is the one that counts. */
static const struct counter {
    struct span name;
    enum share share;
} counters[] = {
    {SPAN_INIT("input_tokens"), SHARE_INPUT},
    {SPAN_INIT("cache_creation_input_tokens"), SHARE_INPUT},
    {SPAN_INIT("cache_read_input_tokens"), SHARE_INPUT},
    {SPAN_INIT("output_tokens"), SHARE_OUTPUT},
    {SPAN_INIT("prompt_tokens"), SHARE_INPUT},
    {SPAN_INIT("completion_tokens"), SHARE_OUTPUT},
    {SPAN_INIT("total_tokens"), SHARE_TOTAL},
    {SPAN_INIT("promptTokenCount"), SHARE_INPUT},
    {SPAN_INIT("toolUsePromptTokenCount"), SHARE_INPUT},
    {SPAN_INIT("candidatesTokenCount"), SHARE_OUTPUT},
    {SPAN_INIT("thoughtsTokenCount"), SHARE_OUTPUT},
    {SPAN_INIT("totalTokenCount"), SHARE_TOTAL},
};

struct key {
    char text[KEY_BYTES];
    size_t len; /* stops at KEY_BYTES, which is longer than any that matters */
};

/* Follows the objects of a JSON text or an event stream. Lists do not count toward the depth. */
struct scanner {
    size_t depth;
    struct key path[KEPT_DEPTH], last_string;
    uint64_t number;
    bool is_in_string, is_escaped, is_in_number, is_at_line_start;
};

struct usage {
    unsigned status;
    struct coding_decoder *decoder;
    bool is_event_stream, is_unreadable;
    uint64_t body_bytes;
    struct scanner scanner;
    uint64_t counts[COUNT(counters)];
    bool is_reported, is_final; /* a final report stands even if the client hangs up on what follows it */
};

struct usage *usage_new(void)
{
    return memory_new(sizeof(struct usage));
}

void usage_free(struct usage **usage)
{
    if (*usage)
        coding_decoder_free(&(*usage)->decoder);
    memory_free(usage);
}

void usage_read_head(struct usage *usage, const struct http_head *response)
{
    usage->status = response->status;
    usage->is_event_stream =
        span_starts_with_nocase(http_fields_value(&response->fields, SPAN("Content-Type")), SPAN("text/event-stream"));
    usage->is_unreadable = !coding_decoder_new(&response->fields, &usage->decoder, &(struct error){0});
}

static bool is_named(const struct key *key, struct span name)
{
    return span_equal((struct span){key->text, key->len}, name);
}

/* Only where the provider itself writes it: deeper down, the model or the client could have. */
static bool is_in_usage(const struct scanner *scanner)
{
    bool is_wrapped = scanner->depth == 3 &&
                      (is_named(&scanner->path[0], SPAN("message")) || is_named(&scanner->path[0], SPAN("response")));
    const struct key *parent = &scanner->path[is_wrapped];
    return (scanner->depth == 2 || is_wrapped) &&
           (is_named(parent, SPAN("usage")) || is_named(parent, SPAN("usageMetadata")));
}

static void end_number(struct usage *usage)
{
    struct scanner *scanner = &usage->scanner;
    /* The answer to a request that only counts tokens, which is free. */
    usage->is_reported |= scanner->depth == 1 && (is_named(&scanner->path[0], SPAN("input_tokens")) ||
                                                  is_named(&scanner->path[0], SPAN("totalTokens")));
    for (size_t i = 0; is_in_usage(scanner) && i < COUNT(counters); i++)
        if (is_named(&scanner->path[scanner->depth - 1], counters[i].name)) {
            usage->counts[i] = scanner->number > usage->counts[i] ? scanner->number : usage->counts[i];
            usage->is_reported = true;
            usage->is_final |=
                is_named(&scanner->path[0], SPAN("usage")) || is_named(&scanner->path[0], SPAN("response"));
        }
    scanner->is_in_number = false;
    scanner->number = 0;
}

static void scan_string(struct scanner *scanner, char byte)
{
    scanner->is_in_string = scanner->is_escaped || byte != '"';
    scanner->is_escaped = !scanner->is_escaped && byte == '\\';
    if (scanner->is_in_string && scanner->last_string.len < KEY_BYTES)
        scanner->last_string.text[scanner->last_string.len++] = byte;
}

static void scan_structure(struct usage *usage, char byte)
{
    struct scanner *scanner = &usage->scanner;
    if (ascii_is_digit(byte)) {
        scanner->is_in_number = true;
        scanner->number = scanner->number < MAX_COUNT ? scanner->number * 10 + (byte - '0') : MAX_COUNT;
        return;
    }
    if (scanner->is_in_number)
        end_number(usage);
    if (byte == '{') {
        scanner->depth++;
    } else if (byte == '}' && scanner->depth) {
        scanner->depth--;
    } else if (byte == '"' && scanner->depth) {
        scanner->is_in_string = true;
        scanner->last_string.len = 0;
    } else if (byte == ':' && scanner->depth && scanner->depth <= KEPT_DEPTH) {
        scanner->path[scanner->depth - 1] = scanner->last_string;
    }
}

static void scan(struct usage *usage, struct span text)
{
    struct scanner *scanner = &usage->scanner;
    usage->body_bytes += text.len;
    for (size_t i = 0; i < text.len; i++) {
        char byte = text.ptr[i];
        /* An empty line ends an event, whatever was in it. */
        if (byte == '\n' && scanner->is_at_line_start && usage->is_event_stream)
            *scanner = (struct scanner){0};
        else if (scanner->is_in_string)
            scan_string(scanner, byte);
        else
            scan_structure(usage, byte);
        scanner->is_at_line_start = byte == '\n' || (byte == '\r' && scanner->is_at_line_start);
    }
}

void usage_read(struct usage *usage, struct span bytes)
{
    for (struct span text = bytes; !usage->is_unreadable;) {
        usage->is_unreadable =
            usage->decoder && !coding_decoder_step(usage->decoder, &bytes, &text, &(struct error){0});
        scan(usage, text);
        if (!usage->decoder || (!bytes.len && text.len < CODING_STEP_BYTES))
            return;
    }
    usage->body_bytes += bytes.len;
}

static uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static uint64_t estimate(uint64_t bytes)
{
    return (bytes + BYTES_PER_TOKEN - 1) / BYTES_PER_TOKEN;
}

uint64_t usage_tokens(const struct usage *usage, uint64_t sent_bytes, bool is_complete)
{
    uint64_t shares[SHARE_COUNT] = {0};
    for (size_t i = 0; i < COUNT(counters); i++)
        shares[counters[i].share] += usage->counts[i];
    /* No model ran for a request that was turned down, or that had no prompt. */
    bool has_run = usage->status < 300 && sent_bytes;
    bool is_known =
        is_complete ? usage->is_reported && !usage->is_unreadable : usage->is_final && !usage->scanner.depth;
    if (has_run && !is_known) {
        shares[SHARE_INPUT] = shares[SHARE_INPUT] ? shares[SHARE_INPUT] : estimate(sent_bytes);
        shares[SHARE_OUTPUT] = larger(shares[SHARE_OUTPUT], estimate(usage->body_bytes));
    }
    return larger(shares[SHARE_TOTAL], shares[SHARE_INPUT] + shares[SHARE_OUTPUT]);
}
