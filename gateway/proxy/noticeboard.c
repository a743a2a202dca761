#include "gateway/proxy/noticeboard.h"

#include <stdlib.h>

#include "base/memory.h"
#include "gateway/net/connection.h"

struct noticeboard {
    struct arena arena;
    struct sandbox_files files;
};

struct visit {
    struct client client;
    struct leg *leg; /* HTTP/1.1 has one at a time */
};

bool noticeboard_fill(struct proxy *proxy, struct parcel *parcel)
{
    if (proxy->noticeboard)
        return false;
    struct noticeboard *board = proxy->noticeboard = memory_new(sizeof *board);
    proxy->loop.cuts_streams_at_exit = true;
    struct sandbox_files given;
    if (!sandbox_files_unpack(parcel, &board->arena, &given))
        return false;
    struct sandbox_file *files = arena_alloc(&board->arena, given.count, sizeof *files);
    for (size_t i = 0; i < given.count; i++)
        files[i] = (struct sandbox_file){arena_copy(&board->arena, span_view_string(given.items[i].path)).ptr,
                                         arena_copy(&board->arena, given.items[i].content)};
    board->files = (struct sandbox_files){files, given.count};
    return true;
}

bool noticeboard_is_at(const struct proxy *proxy, const struct host *host)
{
    return proxy->noticeboard && span_equal(host_view(host), SPAN(ATTACHMENT_HOST));
}

static const struct sandbox_file *find_file(const struct noticeboard *board, const struct http_head *request)
{
    bool is_reading = span_equal(request->method, SPAN("GET")) || span_equal(request->method, SPAN("HEAD"));
    for (size_t i = 0; is_reading && i < board->files.count; i++)
        if (span_equal(http_target_path(request->target), span_view_string(board->files.items[i].path)))
            return &board->files.items[i];
    return NULL;
}

/* Gives the length of the body that was sent. */
static size_t answer(struct leg *leg, const struct http_head *request, struct http_head *head, struct span body)
{
    http_fields_add(&head->fields, &leg->arena, SPAN("Content-Type"), SPAN("text/plain"));
    http_fields_add(&head->fields, &leg->arena, SPAN("Cache-Control"), SPAN("no-store"));
    http_fields_add(&head->fields, &leg->arena, SPAN("Content-Length"), arena_printf(&leg->arena, "%zu", body.len));
    head->body = span_equal(request->method, SPAN("HEAD")) ? HTTP_BODY_NONE : HTTP_BODY_SIZED;
    head->body_bytes = head->body == HTTP_BODY_SIZED ? body.len : 0;
    leg_send_head(leg, head);
    leg_send_data(leg, span_first(body, head->body_bytes));
    leg_send_end(leg, NULL);
    return head->body_bytes;
}

static void on_head(void *owner, struct http_head *request)
{
    struct visit *visit = owner;
    struct journal *journal = &visit->client.proxy->journal;
    struct attempt attempt = {.event = "request",
                              .scheme = "http",
                              .method = request->method,
                              .host = SPAN(ATTACHMENT_HOST),
                              .port = visit->client.port,
                              .path = http_target_path(request->target),
                              .rule = ATTACHMENT_RULE};
    struct account account = {0};
    journal_open(journal, &account, journal_attempt(journal, &attempt), &visit->client.account);

    const struct sandbox_file *file = find_file(visit->client.proxy->noticeboard, request);
    struct http_head head = {.status = file ? 200 : 404, .phrase = file ? SPAN("OK") : SPAN("Not Found")};
    account.status = head.status;
    account.received_bytes =
        answer(visit->leg, request, &head, file ? file->content : SPAN("lychgate: GET /ca.pem or /env\n"));
    journal_close(journal, &account, NULL);
    leg_close(&visit->leg, ENDING_CLEAN);
}

static void on_failed(void *owner, UNUSED const struct leg_failure *failure)
{
    leg_close(&((struct visit *)owner)->leg, ENDING_RESET);
}

/* The leg is closed before anything can follow the head. */
static const struct leg_listener leg_listener = {.head = on_head, .failed = on_failed};

static void on_request(void *owner, struct leg *leg)
{
    ((struct visit *)owner)->leg = leg;
    leg_listen(leg, &leg_listener, owner);
}

static void on_closed(void *owner, const struct error *error)
{
    struct client *client = &((struct visit *)owner)->client;
    journal_close(&client->proxy->journal, &client->account, error ? error->cause : NULL);
    free(owner);
}

static const struct connection_listener connection_listener = {.request = on_request, .closed = on_closed};

void noticeboard_serve(const struct client *client, int fd)
{
    struct journal *journal = &client->proxy->journal;
    struct attempt attempt = {.event = "connect",
                              .protocol = "tcp",
                              .host = SPAN(ATTACHMENT_HOST),
                              .port = client->port,
                              .rule = ATTACHMENT_RULE};
    struct visit *visit = memory_new(sizeof *visit);
    visit->client = *client;
    journal_open(journal, &visit->client.account, journal_attempt(journal, &attempt), NULL);
    http1_connection_new(stream_new(&client->proxy->loop, fd, NULL, NULL), &connection_listener, visit);
}
