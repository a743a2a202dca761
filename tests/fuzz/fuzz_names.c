/* Hosts, addresses, paths, URLs, quantities, terminal modes, and the quoting that keeps a workload's text harmless. */
#include <arpa/inet.h>
#include <jansson.h>

#include "base/encoding.h"
#include "base/text.h"
#include "base/units.h"
#include "gateway/keeper/streams/screen_modes.h"
#include "gateway/net/corporate_proxy.h"
#include "rules/query.h"
#include "rules/readings.h"
#include "rules/service_url.h"
#include "tests/fuzz/fuzz.h"

/* The first byte picks a row of `checks`. */
const struct seed fuzz_seeds[] = {
    {"a_name", ACCEPTED("0Api-1.Example.com.:8443")},
    {"an_address", ACCEPTED("0[::ffff:192.0.2.1]:1")},
    {"a_number_in_disguise", REFUSED("00x7f.1")},
    {"a_range", ACCEPTED("12001:db8::/32")},
    {"a_path", ACCEPTED("2/a/%2e%2E;b\\..//%252f./c?d=%41+b;e[]&&=")},
    {"a_service", ACCEPTED("3https://b\xc3\xbc"
                           "cher.test:444/a?b")},
    {"a_corporate_proxy", ACCEPTED("4*.a.test, 10.0.0.0/8,b:80\nhttp://me:p%40ss@proxy.test:3128/")},
    {"a_size", ACCEPTED("51.5 GiB")},
    {"a_rate", ACCEPTED("560/min")},
    {"hostile_text", ACCEPTED("6a\"'\\\x1b[2J\xc2\x9b" DIRECTION_OVERRIDE "\xf0\x9f\x98\x80\xed\xa0\x80\xff")},
    {"screen_modes", ACCEPTED("7\033[?1049;25h\033\033[?7l\033[?99999999999h\033[?")},
};
const size_t fuzz_seed_count = COUNT(fuzz_seeds);

static void require_one_spelling(const struct host *host, uint16_t port)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    struct host again;
    uint16_t port_again;
    host_append_authority(&text, host, port);
    REQUIRE(host_parse_authority(buffer_view(&text), &again, &port_again, &(struct error){0}));
    REQUIRE(host_equal(host, &again) && port == port_again && host->is_address == again.is_address);
    REQUIRE(host->len && strspn(host->text, "abcdefghijklmnopqrstuvwxyz0123456789-_.:") == host->len);
    REQUIRE(host->is_address || !inet_aton(host->text, &(struct in_addr){0}));
    REQUIRE(host->is_address || (!strchr(host->text, ':') && !strstr(host->text, "..")));
}

static bool check_host(struct span text, UNUSED struct arena *arena)
{
    struct host host;
    uint16_t port;
    if (host_parse(text, &host, &(struct error){0}))
        require_one_spelling(&host, 0);
    if (!host_parse_authority(text, &host, &port, &(struct error){0}))
        return false;
    require_one_spelling(&host, port);
    return true;
}

static bool check_range(struct span text, UNUSED struct arena *arena)
{
    struct address_range range;
    struct address again;
    if (!address_range_parse(text, &range))
        return false;
    REQUIRE(range.prefix_bits <= 128 && address_range_contains(&range, &range.first));
    REQUIRE(address_parse(address_format(&range.first, (char[ADDRESS_TEXT_BYTES]){0}), &again));
    REQUIRE(address_equal(&again, &range.first));
    return true;
}

static bool check_target(struct span target, struct arena *arena)
{
    if (!span_starts_with(target, SPAN("/")))
        return false;
    struct readings readings;
    uint64_t ways = 0;
    readings_list(span_first(target, span_find_byte(target, '?')), arena, &readings);
    for (const struct reading *reading = readings.items; reading < readings.items + readings.count; reading++) {
        REQUIRE(!(ways & reading->ways) && span_starts_with(reading->path, SPAN("/")) &&
                reading->path.len <= target.len);
        ways |= reading->ways;
        /* The last half of the ways resolve dot segments. */
        if (reading->ways >> READING_WAYS / 2)
            REQUIRE(!span_contains(reading->path, SPAN("/../")) && !span_ends_with(reading->path, SPAN("/..")));
    }
    REQUIRE(ways == READING_ALL_WAYS);
    struct parameters query = query_read(target, arena);
    for (size_t i = 0; i < query.count; i++)
        REQUIRE(query_parameter_is(&query.items[i], SPAN("d")) || !span_equal(query.items[i].name, SPAN("d")));
    return true;
}

static bool check_service(struct span text, struct arena *arena)
{
    struct service_url url;
    if (!service_url_parse(text, arena, &url, &(struct error){0}))
        return false;
    require_one_spelling(&url.host, url.port);
    REQUIRE((url.is_tls || host_is_loopback(&url.host)) && span_starts_with(url.target, SPAN("/")));
    for (size_t i = 0; i < url.target.len; i++)
        REQUIRE((uint8_t)url.target.ptr[i] > ' ');
    return true;
}

static bool check_corporate_proxy(struct span text, struct arena *arena)
{
    struct corporate_proxy proxy;
    struct span bypass = fuzz_take_line(&text);
    if (!corporate_proxy_parse(text, bypass, arena, &proxy, &(struct error){0}))
        return false;
    require_one_spelling(&proxy.host, proxy.port);
    REQUIRE(!span_has_byte(proxy.authorization, '\n'));
    REQUIRE(corporate_proxy_is_bypassed(&proxy, &proxy.host, proxy.port) || !host_is_loopback(&proxy.host));
    return true;
}

static bool check_quantity(struct span text, UNUSED struct arena *arena)
{
    struct error error;
    struct rate rate;
    uint64_t number, plain;
    if (units_parse_rate(text, &rate, &error)) {
        REQUIRE(rate.count && rate.period_us && units_period_name(&rate));
        return true;
    }
    if (!units_parse_size(text, &number, &error))
        return units_parse_count(text, &number, &error) || units_parse_duration(text, &number, &error) ||
               units_parse_thousandths(text, &number, &error);
    REQUIRE(!span_parse_number(text, UINT64_MAX, &plain) || plain == number);
    return true;
}

static bool check_quoting(struct span text, UNUSED struct arena *arena)
{
    CLEANUP(buffer_free) struct buffer quoted = {0}, decoded = {0};
    text_append_json(&quoted, text);
    json_auto_t *read = json_loadb(quoted.data, buffer_size(&quoted), JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    json_auto_t *as_utf8 = json_stringn(text.ptr, text.len);
    REQUIRE(read && (!as_utf8 || json_equal(read, as_utf8)));
    text_append_printable(&quoted, text);
    text_append_shell_word(&quoted, text);
    require_printable(buffer_view(&quoted));

    buffer_clear(&quoted);
    base64_encode(&quoted, text);
    REQUIRE(base64_decode(&decoded, buffer_view(&quoted)));
    REQUIRE_SAME(buffer_view(&decoded), text);
    buffer_clear(&decoded);
    REQUIRE(!base64_decode(&decoded, text) || buffer_size(&decoded) <= text.len * 3 / 4);
    return true;
}

static bool check_screen(struct span output, UNUSED struct arena *arena)
{
    CLEANUP(buffer_free) struct buffer undo = {0};
    struct screen_modes whole = {0}, split = {0};
    screen_modes_note(&whole, output);
    for (size_t i = 0; i < output.len; i++)
        screen_modes_note(&split, span_first(span_skip(output, i), 1));
    screen_modes_append_undo(&whole, &undo);
    screen_modes_note(&split, buffer_view(&undo));
    REQUIRE(split.changed == 0);
    return whole.changed;
}

static bool (*const checks[])(struct span text, struct arena *arena) = {
    check_host,     check_range,   check_target, check_service, check_corporate_proxy,
    check_quantity, check_quoting, check_screen,
};

bool fuzz_one(struct span input, UNUSED unsigned chance)
{
    CLEANUP(arena_free) struct arena arena = {0};
    size_t choice = fuzz_take_choice(&input, '0', COUNT(checks));
    return checks[choice](input, &arena);
}
