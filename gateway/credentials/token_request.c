#include "gateway/credentials/token_request.h"

#include <jansson.h>

#include "base/emit.h"
#include "base/encoding.h"
#include "gateway/credentials/jwt.h"

/* A JWT is dated back in case this clock is ahead. GitHub takes none that lasts for more than ten minutes. */
enum { JWT_BACKDATING_S = 60, JWT_LIFETIME_S = 600 };

#define FORM_TYPE "application/x-www-form-urlencoded"

static void add_field(struct token_request *request, struct arena *arena, const char *name, struct span value)
{
    http_fields_add(&request->head.fields, arena, span_view_string(name), value);
}

static struct token_request new_post(const struct service_url *url, const char *type, struct span body,
                                     struct arena *arena)
{
    struct token_request request = {
        .url = *url,
        .head = {.method = SPAN("POST"), .target = url->target, .body = HTTP_BODY_SIZED, .body_bytes = body.len},
        .body = arena_copy(arena, body),
    };
    add_field(&request, arena, "Host", url->authority);
    add_field(&request, arena, "User-Agent", SPAN("lychgate"));
    add_field(&request, arena, "Accept", SPAN("application/json"));
    add_field(&request, arena, "Accept-Encoding", SPAN("identity"));
    add_field(&request, arena, "Content-Type", span_view_string(type));
    add_field(&request, arena, "Content-Length", arena_printf(arena, "%zu", body.len));
    return request;
}

/* An empty value is left out. */
static void add_to_form(struct buffer *form, const char *name, struct span value)
{
    if (!value.len)
        return;
    buffer_printf(form, "%s%s=", buffer_size(form) ? "&" : "", name);
    percent_encode(form, value);
}

static struct span join_scopes(const struct string_list *scopes, struct arena *arena)
{
    struct span joined = SPAN("");
    for (size_t i = 0; i < scopes->count; i++)
        joined = arena_printf(arena, "%s%s%s", joined.ptr, i ? " " : "", scopes->items[i]);
    return joined;
}

/* RFC 6749 section 2.3.1 has both halves encoded as in a form. */
static struct span basic_login(struct span user, struct span password, struct arena *arena)
{
    CLEANUP(buffer_wipe) struct buffer pair = {0}, value = {0};
    percent_encode(&pair, user);
    buffer_append_byte(&pair, ':');
    percent_encode(&pair, password);
    buffer_append_string(&value, "Basic ");
    base64_encode(&value, buffer_view(&pair));
    return arena_copy(arena, buffer_view(&value));
}

bool token_request_oauth2(const struct token_order *order, struct arena *arena, struct token_request *out,
                          UNUSED struct error *error)
{
    const struct kind_settings *settings = order->settings;
    struct span id = span_view_string(settings->client_id), secret = secret_expose(order->parts[PART_SECRET]);
    bool uses_basic = secret.len && !settings->sends_secret_in_body;
    CLEANUP(buffer_wipe) struct buffer form = {0};
    add_to_form(&form, "grant_type", order->parts[PART_TOKEN] ? SPAN("refresh_token") : SPAN("client_credentials"));
    add_to_form(&form, "refresh_token", secret_expose(order->parts[PART_TOKEN]));
    add_to_form(&form, "scope", join_scopes(&settings->scopes, arena));
    if (!uses_basic) {
        add_to_form(&form, "client_id", id);
        add_to_form(&form, "client_secret", secret);
    }
    for (size_t i = 0; i < settings->parameters.count; i++)
        add_to_form(&form, settings->parameters.items[i].name, span_view_string(settings->parameters.items[i].value));
    *out = new_post(&settings->url, FORM_TYPE, buffer_view(&form), arena);
    if (uses_basic)
        add_field(out, arena, "Authorization", basic_login(id, secret, arena));
    return true;
}

/* Leaves the object open. */
static void begin_claims(struct buffer *claims, const char *issuer, uint64_t now_s)
{
    emit_object(claims, NULL);
    emit_string(claims, "iss", issuer);
    emit_number(claims, "iat", now_s - JWT_BACKDATING_S);
    emit_number(claims, "exp", now_s - JWT_BACKDATING_S + JWT_LIFETIME_S);
}

bool token_request_github_app(const struct token_order *order, struct arena *arena, struct token_request *out,
                              struct error *error)
{
    const struct kind_settings *settings = order->settings;
    CLEANUP(buffer_wipe) struct buffer claims = {0}, jwt = {0}, body = {0};
    begin_claims(&claims, settings->client_id, order->now_s);
    emit_object_end(&claims);
    if (!jwt_sign(buffer_view(&claims), secret_expose(order->parts[PART_SECRET]), NULL, &jwt, error))
        return false;

    emit_object(&body, NULL);
    emit_strings(&body, "repositories", settings->repositories.items, settings->repositories.count);
    emit_object(&body, "permissions");
    for (size_t i = 0; i < settings->parameters.count; i++)
        emit_string(&body, settings->parameters.items[i].name, settings->parameters.items[i].value);
    emit_object_end(&body);
    emit_object_end(&body);

    struct service_url url = settings->url;
    url.target = arena_printf(arena, "%.*s%sapp/installations/%s/access_tokens", SPAN_ARG(url.target),
                              span_ends_with(url.target, SPAN("/")) ? "" : "/", settings->installation_id);
    *out = new_post(&url, "application/json", buffer_view(&body), arena);
    add_field(out, arena, "Authorization", arena_printf(arena, "Bearer %s", buffer_view_string(&jwt)));
    return true;
}

bool token_request_google(const struct token_order *order, struct arena *arena, struct token_request *out,
                          struct error *error)
{
    struct span text = secret_expose(order->parts[PART_SECRET]);
    json_error_t fault;
    json_auto_t *key = json_loadb(text.ptr, text.len, JSON_REJECT_DUPLICATES, &fault);
    /* Jansson's own message quotes the text. */
    if (!key)
        return error_set(error, "use a service account's JSON key as Google issued it",
                         "the key is not valid JSON at line %d, column %d", fault.line, fault.column);
    const char *account, *private_key, *key_id = NULL, *endpoint = "https://oauth2.googleapis.com/token";
    if (json_unpack(key, "{s:s, s:s, s?s, s?s}", "client_email", &account, "private_key", &private_key,
                    "private_key_id", &key_id, "token_uri", &endpoint) != 0)
        return error_set(error, "use a service account's JSON key; for a user's refresh token, use oauth2",
                         "the key is not JSON with client_email and private_key");
    struct service_url url;
    if (!service_url_parse(span_view_string(endpoint), arena, &url, error))
        return error_wrap(error, "the key's token_uri");

    CLEANUP(buffer_wipe) struct buffer claims = {0}, jwt = {0}, form = {0};
    begin_claims(&claims, account, order->now_s);
    emit_string(&claims, "aud", endpoint);
    emit_span(&claims, "scope", join_scopes(&order->settings->scopes, arena));
    if (order->settings->subject)
        emit_string(&claims, "sub", order->settings->subject);
    emit_object_end(&claims);
    if (!jwt_sign(buffer_view(&claims), span_view_string(private_key), key_id, &jwt, error))
        return false;
    add_to_form(&form, "grant_type", SPAN("urn:ietf:params:oauth:grant-type:jwt-bearer"));
    add_to_form(&form, "assertion", buffer_view(&jwt));
    *out = new_post(&url, FORM_TYPE, buffer_view(&form), arena);
    return true;
}
