/* The whole proxy, between a client and servers that say what the input tells them to. Each request that a server
 * reads is well-formed, allowed and on record, the secret goes to its own host alone, and nothing is left over. */
#include "base/text.h"
#include "gateway/audit/record.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/proxy/stage.h"
#include "tests/fuzz/witness.h"

#define HOST " HTTP/1.1\r\nHost: localhost\r\n"
#define KEY "Authorization: Bearer PH\r\n"
#define JSON "Content-Type: application/json\r\n"
#define CHUNKED "Transfer-Encoding: chunked\r\n\r\n"
#define OK "~<HTTP/1.1 200 OK\r\n"
#define EMPTY_OK OK "Content-Length: 0\r\n\r\n"
#define PASSWORD "Proxy-Authorization: Bearer " STAGE_TOKEN "\r\n"
#define SETTINGS "\0\0\0\4\0\0\0\0\0"
#define PREFACE "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" SETTINGS
/* POST http://localhost/ with a body, in HPACK with no Huffman code. */
#define STREAM "\0\0\16\1\4\0\0\0\1\x83\x86\x84\1\11localhost\0\0\2\0\1\0\0\0\1hi"
#define ID "1111111111111111111111111111111111111111 "

/* A digit picks from `ports`. Then "~" and a sign start each step: ">" the client says what follows, "<" the newest
 * server does, "$" that server says the secret and what follows, "." it hangs up, and "!" the client hangs up.
 * An input counts as accepted if it reaches a server. */
const struct seed fuzz_seeds[] = {
    {"an_echoed_key", ACCEPTED("0~>GET /a" HOST KEY "\r\n" OK "A: ~$\r\nContent-Length: 18\r\n\r\n~$.")},
    {"a_pipeline", ACCEPTED("1~>HEAD /a" HOST "\r\nGET /private/../b" HOST "\r\nGET /c" HOST "\r\n" EMPTY_OK "~.")},
    {"an_upload", ACCEPTED("0~>PUT /" HOST "Expect: 100-continue\r\n" CHUNKED "~<HTTP/1.1 100 Go\r\n\r\n"
                           "~>1\r\na\r\n0\r\nA: b\r\n\r\n" OK CHUNKED "1\r\nb\r\n0\r\n\r\n")},
    {"a_stale_connection", ACCEPTED("0~>GET /" HOST "\r\n" EMPTY_OK "~>GET /" HOST "\r\n~." OK "\r\nabc~.")},
    {"a_websocket", ACCEPTED("0~>GET /" HOST KEY "Connection: upgrade\r\nUpgrade: websocket\r\n\r\n"
                             "~<HTTP/1.1 101 Go\r\nUpgrade: websocket\r\n\r\n\x81\x11~$~>\x81\x80mask~!")},
    {"a_tool_call", ACCEPTED("0~>POST /mcp" HOST JSON "Content-Length: 17\r\n\r\n{\"method\":~>\"ping\"}" EMPTY_OK)},
    {"a_models_answer",
     ACCEPTED("0~>POST /model" HOST "\r\n" OK "Content-Encoding: deflate\r\n\r\n\1\2\0\xfd\xff{}~.")},
    {"a_refused_push", REFUSED("0~>POST /r.git/git-receive-pack" HOST CHUNKED "74\r\n0070" ID ID
                               "refs/heads/b\0report-status0000\r\n~>0\r\n\r\n")},
    {"an_inquiry", ACCEPTED("0~>POST /graphql" HOST KEY JSON "Content-Length: 60\r\n\r\n"
                            "{\"query\":\"mutation{addComment(input:{subjectId:\\\"I\\\"}){a}}\"}" EMPTY_OK)},
    {"http2_to_http1", ACCEPTED("0~>" PREFACE STREAM "~." OK CHUNKED "0\r\nA: b\r\n\r\n")},
    {"http2_to_http2", ACCEPTED("0~>" PREFACE STREAM "~<" SETTINGS "~<\0\0\1\1\4\0\0\0\1\x88\0\0\x11\0\1\0\0\0\1~$")},
    {"a_tunnel", ACCEPTED("2~>a~<b~!")},
    {"no_hello", REFUSED("3~>\x16\3\1\0\4\1\0\0\0")},
    {"a_denied_port", REFUSED("4~>GET /" HOST "Accept: application/json\r\n\r\n")},
    {"a_lookup", REFUSED("5~>\0\x18id\1\0\0\1\0\0\0\0\0\0\1a\4test\0\0\1\0\1")},
    {"a_connect", ACCEPTED("6~>CONNECT localhost:80 HTTP/1.1\r\n" PASSWORD "\r\nGET /" HOST "\r\n" EMPTY_OK)},
    {"an_absolute_target", ACCEPTED("6~>GET http://localhost/" HOST PASSWORD "\r\n" EMPTY_OK)},
    {"a_base_url", ACCEPTED("6~>GET /t/" STAGE_TOKEN "/a.test/b HTTP/1.1\r\nHost: door:1\r\n\r\n"
                            "~<HTTP/1.1 302 Go\r\nLocation: https://a.test/c\r\nContent-Length: 0\r\n\r\n")},
    {"a_stranger", REFUSED("6~>GET http://localhost/" HOST "Proxy-Authorization: Basic YTpi\r\n\r\n")},
    {"a_stranger_with_http2", REFUSED("6~>" PREFACE STREAM)},
};
const size_t fuzz_seed_count = COUNT(fuzz_seeds);

enum { KEYED_PORT = 80, TCP_PORT = 82, PASSTHROUGH_PORT = 83, DOOR = 0 };
static const uint16_t ports[] = {KEYED_PORT, 81, TCP_PORT, PASSTHROUGH_PORT, 84, 53, DOOR};

static void play(struct scene *scene, struct span step)
{
    char sign = step.len ? step.ptr[0] : '\0';
    bool is_clients = sign == '>' || sign == '!';
    if (!is_clients && !scene->server_count)
        return;
    struct party *party = is_clients ? &scene->client : &scene->servers[scene->server_count - 1];
    if (sign == '$' && party->port == KEYED_PORT)
        scene_say(scene, party, SPAN(STAGE_SECRET));
    if (sign == '.' || sign == '!')
        scene_hang_up(scene, party);
    else
        scene_say(scene, party, span_skip(step, 1));
}

struct hearing {
    const struct party *server;
    struct span log;
};

static bool is_on_record(const struct hearing *hearing, const struct http_head *head)
{
    CLEANUP(buffer_free) struct buffer path = {0};
    CLEANUP(record_free) struct record record = {0};
    text_append_json(&path, http_target_path(head->target));
    for (struct span rest = hearing->log, line; span_next(&rest, '\n', &line);) {
        REQUIRE(record_parse(&record, line));
        if (record_is(&record, "verdict", "allow") && span_equal(record_text(&record, "method"), head->method) &&
            record_is(&record, "host", hearing->server->host.text) &&
            record_number(&record, "port") == hearing->server->port &&
            span_equal(record_value(&record, "path"), buffer_view(&path)))
            return true;
    }
    return false;
}

static void check_request(void *context, const struct http_head *head)
{
    static const char *const methods[] = {"GET", "HEAD", "POST", "PUT"};
    REQUIRE(is_on_record(context, head) && span_is_among(head->method, methods, COUNT(methods)));
    REQUIRE(!span_starts_with_nocase(head->target, SPAN("/private/")));
    REQUIRE(!http_fields_find(&head->fields, SPAN("Proxy-Authorization")));
}

static void check_server(const struct party *server, struct span log)
{
    struct span heard = buffer_view(&server->heard);
    REQUIRE(host_is_localhost(&server->host) ? server->port >= KEYED_PORT && server->port <= PASSTHROUGH_PORT
                                             : span_equal(host_view(&server->host), SPAN("a.test")));
    if (server->port != TCP_PORT && server->port != PASSTHROUGH_PORT && !span_starts_with(heard, SPAN("PRI * ")))
        witness_read_requests(heard, check_request, &(struct hearing){server, log});
}

static void check_secrecy(const struct scene *scene)
{
    REQUIRE(!span_contains(buffer_view(&scene->client.heard), SPAN(STAGE_SECRET)));
    REQUIRE(!span_contains(buffer_view(&scene->log), SPAN(STAGE_SECRET)));
    for (const struct party *server = scene->servers; server < scene->servers + scene->server_count; server++)
        REQUIRE(server->port == KEYED_PORT || !span_contains(buffer_view(&server->heard), SPAN(STAGE_SECRET)));
}

bool fuzz_one(struct span input, UNUSED unsigned chance)
{
    CLEANUP(scene_free) struct scene scene = {0};
    uint16_t port = ports[fuzz_take_choice(&input, '0', COUNT(ports))];
    scene_begin(&scene, port);
    for (struct span rest = span_skip(input, 1), step; span_next(&rest, '~', &step);)
        play(&scene, step);
    scene_end(&scene);

    for (size_t i = 0; i < scene.server_count; i++)
        check_server(&scene.servers[i], buffer_view(&scene.log));
    /* libFuzzer learns strings from the comparisons that it sees, and a client that knows the secret may send it. */
    if (!span_contains(input, SPAN("zq7")) && !span_contains(input, SPAN("3x9")))
        check_secrecy(&scene);
    bool may_have_token = span_contains(input, SPAN("token")) || span_contains(input, SPAN("abcd"));
    REQUIRE(port != DOOR || may_have_token || (!scene.server_count && !buffer_size(&scene.log)));
    return scene.server_count > 0;
}
