#include "gateway/proxy/refusal.h"

#include "base/encoding.h"
#include "base/text.h"

enum { MAX_QUOTED_BYTES = 256 };

struct manner {
    unsigned status;
    const char *phrase;
    const char *proxy_error; /* RFC 9209 */
    const char *grpc_status;
};

static const struct manner forbidden = {403, "Forbidden", "http_request_denied", "7"};
static const struct manner unknown = {407, "Proxy Authentication Required", "http_request_denied", "16"};
static const struct manner timed_out = {504, "Gateway Timeout", "connection_timeout", "14"};
static const struct manner manners[] = {
    [REASON_MALFORMED] = {400, "Bad Request", "http_request_error", "3"},
    [REASON_RATE] = {429, "Too Many Requests", "http_request_error", "8"},
    [REASON_PRIVATE_ADDRESS] = {403, "Forbidden", "destination_ip_prohibited", "7"},
    [REASON_UPSTREAM_ERROR] = {502, "Bad Gateway", "destination_unavailable", "14"},
    [REASON_CREDENTIAL_ERROR] = {502, "Bad Gateway", "proxy_internal_error", "14"},
    [REASON_STORE_UNAVAILABLE] = {503, "Service Unavailable", "proxy_internal_error", "14"},
};

static void append_request(struct buffer *out, const struct attempt *attempt)
{
    bool has_usual_port = attempt->port == scheme_default_port(scheme_from_name(span_view_string(attempt->scheme)));
    text_append_printable(out,
                          attempt->method.len ? span_first(attempt->method, MAX_QUOTED_BYTES) : SPAN("a request to"));
    buffer_printf(out, span_has_byte(attempt->host, ':') ? " %s://[%.*s]" : " %s://%.*s", attempt->scheme,
                  SPAN_ARG(attempt->host));
    if (!has_usual_port)
        buffer_printf(out, ":%u", attempt->port);
    if (span_starts_with(attempt->path, SPAN("/")))
        text_append_printable(out, span_first(attempt->path, MAX_QUOTED_BYTES));
}

/* A shared gateway's client cannot widen its policy, so there the flag is an error. */
static void append_suggestion(struct buffer *out, struct span rule, const char *served_policy)
{
    if (served_policy)
        buffer_printf(out,
                      ". To allow it, an admin of the gateway must grant this rule, or add it to the policy '%s': ",
                      served_policy);
    else
        buffer_append_string(out, ". To allow it, the task must be started with --allow ");
    text_append_shell_word(out, rule);
}

static void append_message(struct buffer *out, const struct judgement *judgement, const char *served_policy)
{
    const struct attempt *attempt = &judgement->attempt;
    buffer_append_string(out, attempt->reason >= REASON_UPSTREAM_ERROR ? "lychgate could not complete "
                                                                       : "lychgate refused ");
    append_request(out, attempt);
    buffer_printf(out, " (%s): ", reason_name(attempt->reason));
    text_append_printable(out, attempt->detail);
    if (attempt->suggest.len)
        append_suggestion(out, attempt->suggest, served_policy);
    else if (judgement->fix && judgement->fix[0])
        buffer_printf(out, ". To fix it, %s.", judgement->fix);
}

static void add_field(struct refusal *refusal, struct arena *arena, const char *name, const char *value)
{
    http_fields_add(&refusal->head.fields, arena, span_view_string(name), span_view_string(value));
}

/* A gRPC error is a successful response whose head is also its trailers. */
static void write_grpc(struct refusal *refusal, const struct manner *manner, struct span message, struct arena *arena)
{
    CLEANUP(buffer_free) struct buffer encoded = {0};
    percent_encode(&encoded, message);
    refusal->head.status = 200;
    refusal->head.phrase = SPAN("OK");
    add_field(refusal, arena, "Content-Type", "application/grpc");
    add_field(refusal, arena, "grpc-status", manner->grpc_status);
    add_field(refusal, arena, "grpc-message", arena_copy(arena, buffer_view(&encoded)).ptr);
}

static void set_body(struct refusal *refusal, const char *type, struct span body, struct arena *arena)
{
    refusal->body = body;
    refusal->head.body = HTTP_BODY_SIZED;
    refusal->head.body_bytes = body.len;
    add_field(refusal, arena, "Content-Type", type);
    add_field(refusal, arena, "Content-Length", arena_printf(arena, "%zu", body.len).ptr);
    add_field(refusal, arena, "X-Content-Type-Options", "nosniff");
    add_field(refusal, arena, "Cache-Control", "no-store");
}

static void write_git(struct refusal *refusal, const struct git_push *push, struct span message, struct arena *arena)
{
    refusal->head.status = 200;
    refusal->head.phrase = SPAN("OK");
    set_body(refusal, GIT_REPORT_TYPE, git_report_refusal(push, message, arena), arena);
}

static void write_body(struct refusal *refusal, const char *type, struct span message, const struct http_fields *asked,
                       struct arena *arena)
{
    struct span accepted = http_fields_value(asked, SPAN("Accept"));
    bool is_json = span_contains(http_fields_value(asked, SPAN("Content-Type")), SPAN("json")) ||
                   span_contains(accepted, SPAN("json"));
    CLEANUP(buffer_free) struct buffer body = {0};
    if (is_json) {
        emit_object(&body, NULL);
        emit_object(&body, "error");
        emit_string(&body, "type", type);
        emit_span(&body, "message", message);
        emit_object_end(&body);
        /* The only place where gh and Octokit look. */
        if (span_contains(accepted, SPAN("vnd.github")))
            emit_span(&body, "message", message);
        emit_object_end(&body);
    } else {
        buffer_append(&body, message);
    }
    buffer_append_byte(&body, '\n');
    set_body(refusal, is_json ? "application/json" : "text/plain; charset=utf-8", arena_copy(arena, buffer_view(&body)),
             arena);
}

static struct refusal begin(const struct manner *manner, const char *reason, struct arena *arena)
{
    struct refusal refusal = {.head = {.status = manner->status, .phrase = span_view_string(manner->phrase)}};
    add_field(&refusal, arena, "Lychgate-Reason", reason);
    add_field(&refusal, arena, "Proxy-Status", arena_printf(arena, "lychgate; error=%s", manner->proxy_error).ptr);
    return refusal;
}

static struct refusal fit_to_method(struct refusal refusal, struct span method)
{
    if (span_equal(method, SPAN("HEAD"))) {
        refusal.head.body = HTTP_BODY_NONE;
        refusal.body = SPAN("");
    }
    return refusal;
}

struct refusal refusal_make(const struct judgement *judgement, bool is_timeout, const char *served_policy,
                            const struct http_head *request, struct arena *arena)
{
    enum reason reason = judgement->attempt.reason;
    const struct manner *manner = is_timeout ? &timed_out : manners[reason].status ? &manners[reason] : &forbidden;
    struct refusal refusal = begin(manner, reason_name(reason), arena);
    if (judgement->retry_after_seconds)
        add_field(&refusal, arena, "Retry-After",
                  arena_printf(arena, "%ju", (uintmax_t)judgement->retry_after_seconds).ptr);

    CLEANUP(buffer_free) struct buffer message = {0};
    append_message(&message, judgement, served_policy);
    struct http_fields fields = request ? request->fields : (struct http_fields){0};
    struct span type = http_fields_value(&fields, SPAN("Content-Type"));
    if (judgement->inspection.push.wants_report)
        write_git(&refusal, &judgement->inspection.push, buffer_view(&message), arena);
    else if (span_starts_with_nocase(type, SPAN("application/grpc")))
        write_grpc(&refusal, manner, buffer_view(&message), arena);
    else
        write_body(&refusal, reason_name(reason), buffer_view(&message), &fields, arena);
    return fit_to_method(refusal, judgement->attempt.method);
}

struct refusal refusal_make_for_stranger(const struct error *malformed, const struct http_head *request,
                                         struct arena *arena)
{
    const char *reason = malformed ? reason_name(REASON_MALFORMED) : "no-token";
    struct refusal refusal = begin(malformed ? &manners[REASON_MALFORMED] : &unknown, reason, arena);
    if (!malformed)
        add_field(&refusal, arena, "Proxy-Authenticate", "Basic realm=\"lychgate\"");
    const char *cause = malformed ? malformed->cause
                                  : "it lacks this task's token. To fix it, use HTTPS_PROXY or LYCHGATE_URL as the "
                                    "running task's env file gives them";
    write_body(&refusal, reason, arena_printf(arena, "lychgate refused the request (%s): %s.", reason, cause),
               &request->fields, arena);
    return fit_to_method(refusal, request->method);
}
