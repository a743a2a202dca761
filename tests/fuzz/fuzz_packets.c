/* DNS queries against c-ares, ClientHellos against OpenSSL, and the IP packets of the shim's queue. */
#define CARES_NO_DEPRECATED /* the newer calls are not in the c-ares of Debian 12 */
#include <ares.h>
#include <netinet/ip6.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include "base/memory.h"
#include "gateway/proxy/dns_message.h"
#include "gateway/proxy/hello.h"
#include "sandbox-shim/network/tally.h"
#include "tests/fuzz/fuzz.h"

#define RANDOM "0123456789abcdef0123456789abcdef"
#define AFTER_VERSION RANDOM "\0\0\x02\x13\x01\x01\0"
#define NAME                                                                                                           \
    "\0\0\0\x0b\0\x09\0\0\x06"                                                                                         \
    "a.Test"

/* The first byte picks the parser: "D", "H" or anything else. */
const struct seed fuzz_seeds[] = {
    {"a_query", ACCEPTED("Did\x01\0\0\x01\0\0\0\0\0\0\x03www\x04Test\0\0\x01\0\x01")},
    {"a_pointer_in_a_query", REFUSED("Did\x01\0\0\x01\0\0\0\0\0\0\xc0\x0c\0\x1c\0\x01")},
    {"a_hello", ACCEPTED("H\x16\x03\x01\0\x42\x01\0\0\x3e\x03\x03" AFTER_VERSION "\0\x13\0\x17\0\0" NAME)},
    {"a_hello_in_two_records",
     ACCEPTED("H\x16\x03\x01\0\x06\x01\0\0\x3a\x03\x03\x16\x03\x01\0\x38" AFTER_VERSION "\0\x0f" NAME)},
    {"two_names", REFUSED("H\x16\x03\x01\0\x4d\x01\0\0\x49\x03\x03" AFTER_VERSION "\0\x1e" NAME NAME)},
    {"udp_in_ipv4", ACCEPTED("P\x45\0\0\x1c\0\0\0\0\x40\x11\0\0\x7f\0\0\x01\xc0\0\x02\x01\x80\0\x01\xbb")},
    {"udp_in_ipv6", ACCEPTED("P\x60\0\0\0\0\x08\x11\x40" RANDOM "\x80\0\x01\xbb")},
};
const size_t fuzz_seed_count = COUNT(fuzz_seeds);

static bool check_query(struct span message)
{
    CLEANUP(buffer_free) struct buffer answer = {0};
    struct dns_query query;
    struct address address = address_from_ipv4(0x1c000001);
    bool is_query = dns_parse_query(message, &query, &(struct error){0});
    dns_write_answer(&answer, &query, is_query ? DNS_OK : DNS_FORMAT_ERROR, is_query ? &address : NULL);
    REQUIRE(query.name_len <= HOST_MAX_BYTES && buffer_size(&answer) <= 512);
    struct host host;
    if (!is_query || !host_parse((struct span){query.name, query.name_len}, &host, &(struct error){0}))
        return is_query;

    const unsigned char *bytes = (const unsigned char *)answer.data;
    char *name = NULL;
    long name_bytes;
    REQUIRE(ares_expand_name(bytes + 12, bytes, (int)buffer_size(&answer), &name, &name_bytes) == ARES_SUCCESS);
    REQUIRE(span_equal_nocase(span_view_string(name), host_view(&host)) || host.is_address);
    ares_free_string(name);
    struct ares_addrttl found;
    int count = 1;
    REQUIRE(ares_parse_a_reply(bytes, (int)buffer_size(&answer), NULL, &found, &count) == ARES_SUCCESS);
    REQUIRE(count == 1 && ntohl(found.ipaddr.s_addr) == address_to_ipv4(&address));
    return true;
}

/* A server that reads the hello at all must find the name that we did. `context` is NULL if we found none. */
static int on_hello(SSL *server, UNUSED int *alert, void *context)
{
    const struct host *ours = context;
    const unsigned char *extension;
    size_t size;
    REQUIRE(SSL_client_hello_get0_ext(server, TLSEXT_TYPE_server_name, &extension, &size) == (ours != NULL));
    struct host theirs;
    if (ours)
        REQUIRE(host_parse(span_skip((struct span){(const char *)extension, size}, 5), &theirs, &(struct error){0}) &&
                host_equal(ours, &theirs));
    return SSL_CLIENT_HELLO_RETRY;
}

static void show_to_a_server(struct span records, struct host *name)
{
    static SSL_CTX *context;
    context = context ? context : memory_require(SSL_CTX_new(TLS_server_method()));
    SSL_CTX_set_client_hello_cb(context, on_hello, name);
    SSL *server = memory_require(SSL_new(context));
    SSL_set_bio(server, BIO_new_mem_buf(records.ptr, (int)records.len), BIO_new(BIO_s_null()));
    SSL_accept(server);
    SSL_free(server);
    ERR_clear_error();
}

static bool check_hello(struct span records, unsigned chance)
{
    struct host name, early_name;
    enum hello_status status = hello_read(records, &name), early = HELLO_MORE;
    CLEANUP(pieces_free) struct pieces pieces = pieces_cut(records, chance);
    while (early == HELLO_MORE && pieces_next(&pieces))
        early = hello_read(span_first(records, records.len - pieces.rest.len), &early_name);
    REQUIRE(early == status && (status != HELLO_NAMED || host_equal(&name, &early_name)));
    REQUIRE(status != HELLO_MORE || records.len < HELLO_MAX_BYTES);
    if (status == HELLO_NAMED || status == HELLO_UNNAMED)
        show_to_a_server(records, status == HELLO_NAMED ? &name : NULL);
    return status == HELLO_NAMED;
}

/* Each run of bytes counts as a packet, so that there are enough to fill the tally. */
static bool check_packets(struct span bytes)
{
    struct tally tally = {0};
    struct sandbox_packet packet;
    uint64_t seen = 0, reported = 0;
    for (bytes = span_first(bytes, 4 * TALLY_MAX_DESTINATIONS); bytes.len; bytes = span_skip(bytes, 1)) {
        if (!tally_parse(bytes, &packet))
            continue;
        bool is_ipv4 = (uint8_t)bytes.ptr[0] >> 4 == 4;
        struct span destination = span_skip((struct span){(const char *)packet.destination.bytes, 16}, is_ipv4 * 12);
        REQUIRE(span_starts_with(span_skip(bytes, is_ipv4 ? 16 : offsetof(struct ip6_hdr, ip6_dst)), destination));
        seen++;
        reported += tally_add(&tally, &packet);
    }
    while (tally_take(&tally, &packet))
        reported += packet.count;
    REQUIRE(reported == seen);
    return seen > 0;
}

bool fuzz_one(struct span input, unsigned chance)
{
    if (span_drop_prefix(&input, SPAN("D")))
        return check_query(input);
    return span_drop_prefix(&input, SPAN("H")) ? check_hello(input, chance) : check_packets(span_skip(input, 1));
}
