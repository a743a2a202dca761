/* The parcels between lychgate's processes. One that is accepted can be packed again, and then stays the same. */
#include <sys/socket.h>
#include <unistd.h>

#include "base/attachment_link.h"
#include "base/emit.h"
#include "base/file.h"
#include "base/json.h"
#include "base/sandbox_events.h"
#include "base/steering.h"
#include "gateway/keeper/remote/gateway_link.h"
#include "gateway/keeper/secrets/stock.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/parcels/shares.h"

#define N(byte) "\0\0\0\0\0\0\0" byte
#define S(length, text) "\0\0\0" length text "\0"
#define ZERO N("\0")
#define EMPTY S("\0", "")
#define WORD S("\2", "/a")
#define LIST N("\1") WORD
#define ENDING N("\1") ZERO ZERO N("\1") ZERO
#define OUTCOME(file)                                                                                                  \
    ZERO ZERO ZERO ZERO N("\1") file N("\1") WORD ZERO ZERO ZERO ZERO ZERO ZERO ZERO ZERO WORD WORD ENDING
#define FILLER EMPTY EMPTY EMPTY EMPTY EMPTY EMPTY EMPTY EMPTY

#define SIXTEEN_BYTES S("\20", "sixteen bytes...")
#define PART WORD N("\1")
#define PARTS PART PART PART

/* A letter for the row of `kinds`, a digit for the number of descriptors, and the fields. Or "$" and a script for
 * `shares_play`. */
const struct seed fuzz_seeds[] = {
    {"sockets", ACCEPTED("a3")},
    {"a_packet", ACCEPTED("b0" N("\21") SIXTEEN_BYTES N("\1") N("\1") N("\2") WORD)},
    {"an_exec", ACCEPTED("c0" N("\2") N("\1") WORD WORD LIST ZERO)},
    {"a_count_beyond_the_parcel", REFUSED("c0" ZERO ZERO WORD WORD "\177\0\0\0\0\0\0\0" WORD)},
    {"published_ports", ACCEPTED("d1" N("\1") N("\120"))},
    {"a_door", ACCEPTED("e1" S("\40", "a token of thirty-two bytes.....") S("\3", "::1") N("\1") EMPTY EMPTY)},
    {"a_spec_that_is_cut_short", REFUSED("f5" LIST LIST WORD WORD WORD WORD N("\1") WORD WORD FILLER FILLER)},
    {"files", ACCEPTED("g0" N("\1") WORD ZERO WORD)},
    {"a_remote_tasks_request", ACCEPTED("h0" WORD WORD LIST LIST LIST LIST WORD)},
    {"a_remote_tasks_terms", ACCEPTED("i2" WORD WORD LIST LIST WORD LIST LIST LIST)},
    {"a_limit", ACCEPTED("j0" N("\1") N("\2") N("\3"))},
    {"an_outcome", ACCEPTED("k0" OUTCOME(WORD WORD))},
    {"a_file_moved_to_a_bare_name", ACCEPTED("k0" OUTCOME(WORD S("\1", "a")))},
    {"an_order", ACCEPTED("l0" N("\1") WORD ZERO)},
    {"an_answer", ACCEPTED("m0" WORD WORD WORD)},
    {"a_start_that_is_cut_short", REFUSED("n2" WORD ZERO WORD FILLER)},
    {"limits_that_are_cut_short", REFUSED("o1" ZERO ZERO N("\1") FILLER FILLER)},
    {"an_attachment",
     ACCEPTED("p2" WORD SIXTEEN_BYTES N("\30") S("\24", "twenty bytes of net.") N("\1") S("\2", "80") ZERO)},
    {"a_stock", ACCEPTED("q0" PARTS N("\1"))},
    {"commands_answers", ACCEPTED("r0" N("\1") LIST N("\1") WORD WORD WORD)},
    {"a_proxys_usage", ACCEPTED("s0" N("\1") N("\2") N("\3") N("\4"))},
    {"a_guarded_file", ACCEPTED("t0" WORD WORD)},
    {"a_refund", ACCEPTED("$w1 0 50\nl\ns0 0 20 5 5\nl\ne1 1 70\nl\n")},
    {"a_refund_that_comes_twice", ACCEPTED("$w1 0 9\nl\ne1 1 999\ne1 1 999\ne2 1 9\nl\n")},
    {"more_requests_than_the_budget", ACCEPTED("$w1 0 1\nw2 0 1\nw2 0 1\nw3 0 1\nw4 0 1\nw5 1 1\nl\n")},
    {"a_refund_of_spending_that_is_still_owed", ACCEPTED("$w1 0 1\nl\ns0 0 50 0 0\nf\ne1 0 51\nl\n")},
    {"a_store_that_is_away", REFUSED("$w1 0 1\ns0 9 18446744073709551615 9 9\nf\nw1 7 1\n?short")},
};
const size_t fuzz_seed_count = COUNT(fuzz_seeds);

/* Each of these unpacks a parcel and, if it is accepted, packs what it got. */

#define REPACKER(name, ...)                                                                                            \
    static bool repack_##name(struct parcel *in, UNUSED struct arena *arena, struct parcel *out)                       \
    {                                                                                                                  \
        struct name value = {0};                                                                                       \
        bool is_accepted = name##_unpack(__VA_ARGS__, &value);                                                         \
        if (is_accepted)                                                                                               \
            name##_pack(&value, out);                                                                                  \
        return is_accepted;                                                                                            \
    }

REPACKER(sandbox_sockets, in)
REPACKER(sandbox_packet, in)
REPACKER(sandbox_exec, in, arena)
REPACKER(sandbox_published, in)
REPACKER(sandbox_door, in)
REPACKER(sandbox_spec, in, arena)
REPACKER(sandbox_files, in, arena)
REPACKER(gateway_request, in, arena)
REPACKER(gateway_terms, in, arena)
REPACKER(attachment_spec, in, arena)

static bool repack_limit(struct parcel *in, UNUSED struct arena *arena, struct parcel *out)
{
    enum limit_kind kind;
    struct limit limit;
    bool is_accepted = sandbox_limit_unpack(in, &kind, &limit);
    REQUIRE(kind < LIMIT_COUNT && limit.enforcer < ENFORCER_COUNT);
    sandbox_limit_pack(kind, &limit, out);
    return is_accepted;
}

static bool repack_outcome(struct parcel *in, UNUSED struct arena *arena, struct parcel *out)
{
    CLEANUP(findings_free) struct findings findings = {0};
    CLEANUP(buffer_free) struct buffer json = {0}, summary = {0};
    struct outcome outcome = {0};
    if (!gateway_outcome_unpack(in, &findings, &outcome))
        return false;
    emit_object(&json, NULL);
    findings_emit(&findings, &json);
    emit_object_end(&json);
    findings_append_summary(&findings, &summary);
    REQUIRE(json_check(buffer_view(&json), &(struct error){0}) && !span_has_byte(buffer_view(&summary), '\x1b'));
    /* What did not fit is counted, and the count could grow past what a parcel may say. */
    outcome.findings = findings;
    outcome.findings.unlisted = 0;
    gateway_outcome_pack(&outcome, out);
    return true;
}

static bool repack_order(struct parcel *in, UNUSED struct arena *arena, struct parcel *out)
{
    struct steering_order order = steering_order_unpack(in);
    REQUIRE(order.verb < STEER_VERBS);
    steering_order_pack(&order, out);
    return parcel_read_whole(in);
}

static bool repack_answer(struct parcel *in, UNUSED struct arena *arena, struct parcel *out)
{
    struct steering_answer answer = steering_answer_unpack(in);
    steering_answer_pack(&answer, out);
    return parcel_read_whole(in);
}

static bool repack_start(struct parcel *in, struct arena *arena, struct parcel *out)
{
    struct proxy_start start;
    proxy_start_unpack(in, arena, &start);
    struct policy_input input = policy_input_from_parcel(in, arena);
    proxy_start_pack(out, &start);
    policy_input_add_to_parcel(&input, out);
    for (size_t i = 0; i < start.credential_count; i++)
        lease_free(&start.credentials[i].lease);
    return parcel_read_whole(in);
}

static bool repack_limit_set(struct parcel *in, UNUSED struct arena *arena, struct parcel *out)
{
    struct limit_set set;
    limit_set_unpack(in, &set);
    limit_set_pack(&set, out);
    return parcel_read_whole(in);
}

static bool repack_stock(struct parcel *in, UNUSED struct arena *arena, struct parcel *out)
{
    CLEANUP(stock_free) struct stock stock = {0};
    stock_unpack(in, &stock);
    stock_pack(out, &stock);
    return parcel_read_whole(in);
}

static bool repack_secret_answers(struct parcel *in, UNUSED struct arena *arena, struct parcel *out)
{
    CLEANUP(secret_answers_free) struct secret_answers answers = {0};
    secret_answers_unpack(in, &answers);
    secret_answers_pack(out, &answers);
    return parcel_read_whole(in);
}

static bool repack_usage(struct parcel *in, UNUSED struct arena *arena, struct parcel *out)
{
    struct proxy_usage usage;
    proxy_usage_unpack(in, &usage);
    proxy_usage_pack(out, &usage);
    return parcel_read_whole(in);
}

static bool repack_file(struct parcel *in, UNUSED struct arena *arena, struct parcel *out)
{
    struct proxy_file file = proxy_file_unpack(in);
    proxy_file_pack(out, &file);
    return parcel_read_whole(in);
}

enum { FROM_A_WORKER = 0 }; /* whose parcels need no type */

static const struct kind {
    uint32_t type;
    bool (*repack)(struct parcel *in, struct arena *arena, struct parcel *out);
} kinds[] = {
    {SANDBOX_SOCKETS, repack_sandbox_sockets},
    {SANDBOX_PACKET, repack_sandbox_packet},
    {SANDBOX_EXEC, repack_sandbox_exec},
    {SANDBOX_PUBLISHED, repack_sandbox_published},
    {SANDBOX_DOOR, repack_sandbox_door},
    {SANDBOX_SPEC, repack_sandbox_spec},
    {SANDBOX_GO, repack_sandbox_files},
    {GATEWAY_OPEN, repack_gateway_request},
    {GATEWAY_OPEN, repack_gateway_terms},
    {SANDBOX_LIMIT, repack_limit},
    {GATEWAY_END, repack_outcome},
    {PROXY_ORDER, repack_order},
    {PROXY_ANSWER, repack_answer},
    {PROXY_START, repack_start},
    {SANDBOX_LIMITS, repack_limit_set},
    {SANDBOX_ATTACH, repack_attachment_spec},
    {FROM_A_WORKER, repack_stock},
    {FROM_A_WORKER, repack_secret_answers},
    {PROXY_USAGE, repack_usage},
    {PROXY_FILE, repack_file},
};

enum { MAX_BYTES = 1024, HEADER_BYTES = 8 };

/* The descriptors are only numbers here, which no parcel owns. */
static bool repack(const struct kind *kind, struct span fields, size_t fd_count, struct parcel *out)
{
    CLEANUP(arena_free) struct arena arena = {0};
    CLEANUP(fuzz_copy_free) struct span copy = fuzz_copy(fields);
    struct parcel in = {.type = kind->type, .reader.rest = copy, .fd_count = fd_count};
    return kind->repack(&in, &arena, out);
}

/* Takes the bytes for what comes over a socket, header and all. */
static void check_framing(struct span wire, unsigned chance)
{
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    CLEANUP(parcel_free) struct parcel parcel = {0};
    CLEANUP(pieces_free) struct pieces pieces = pieces_cut(wire, chance);
    enum parcel_status status = PARCEL_PENDING;
    while (status == PARCEL_PENDING && pieces_next(&pieces) && fd_write_all(ends[0], pieces.piece))
        status = parcel_poll(ends[1], MAX_BYTES, &parcel);
    close(ends[0]);
    close(ends[1]);

    struct cursor cursor = {.rest = wire};
    uint64_t type = cursor_number(&cursor, 4);
    struct span fields = cursor_counted(&cursor, 4);
    REQUIRE((status == PARCEL_READY) == (!cursor.failed && fields.len <= MAX_BYTES));
    REQUIRE(buffer_size(&parcel.bytes) <= HEADER_BYTES + MAX_BYTES);
    REQUIRE(status != PARCEL_READY || (parcel.type == type && span_equal(parcel.reader.rest, fields)));
}

bool fuzz_one(struct span input, unsigned chance)
{
    if (span_drop_prefix(&input, SPAN("$")))
        return shares_play(input);
    const struct kind *kind = &kinds[fuzz_take_choice(&input, 'a', COUNT(kinds))];
    size_t fd_count = fuzz_take_choice(&input, '0', PARCEL_MAX_FDS + 1);
    check_framing(input, chance);
    CLEANUP(parcel_free) struct parcel first = {0}, second = {0};
    if (!repack(kind, input, fd_count, &first))
        return false;
    REQUIRE(first.fd_count == fd_count && repack(kind, buffer_view(&first.bytes), fd_count, &second));
    REQUIRE_SAME(buffer_view(&first.bytes), buffer_view(&second.bytes));
    return true;
}
