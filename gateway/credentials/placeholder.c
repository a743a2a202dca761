#include "gateway/credentials/placeholder.h"

#include "base/encoding.h"
#include "base/random.h"

enum { USUAL_RANDOM_CHARACTERS = 48, AWS_RANDOM_CHARACTERS = 16, SHORTEST_KEY_BYTES = 20 };

/* The first that fits is taken. A count is given where real keys have a fixed length that clients may check. */
static const struct shape {
    const char *prefix;
    size_t random_characters;
} shapes[] = {
    {"sk-ant-api03-", 95},
    {"sk-ant-oat01-", 95},
    {"sk-ant-admin01-", 95},
    {"sk-ant-", 0}, /* Anthropic */
    {"sk-or-v1-", 64},
    {"sk-or-", 0}, /* OpenRouter */
    {"sk-proj-", 0},
    {"sk-svcacct-", 0},
    {"sk-admin-", 0},
    {"sk-", 0}, /* OpenAI */
    {"github_pat_", 82},
    {"ghp_", 36},
    {"gho_", 36},
    {"ghu_", 36},
    {"ghs_", 36},   /* GitHub */
    {"glpat-", 20}, /* GitLab */
    {"xoxb-", 0},
    {"xoxp-", 0},
    {"xapp-", 0}, /* Slack */
    {"sk_live_", 0},
    {"sk_test_", 0},
    {"rk_live_", 0},
    {"rk_test_", 0}, /* Stripe */
    {"AIza", 35},
    {"ya29.", 0},      /* Google */
    {"hf_", 34},       /* Hugging Face */
    {"gsk_", 52},      /* Groq */
    {"xai-", 80},      /* xAI */
    {"pplx-", 0},      /* Perplexity */
    {"r8_", 37},       /* Replicate */
    {"npm_", 36},      /* npm */
    {"pypi-", 0},      /* PyPI */
    {"dckr_pat_", 27}, /* Docker Hub */
    {"lin_api_", 40},  /* Linear */
    {"ntn_", 46},      /* Notion */
    {"SG.", 0},        /* SendGrid */
    {"hvs.", 0},       /* Vault */
};

static const struct shape *shape_of(struct span key)
{
    for (size_t i = 0; i < COUNT(shapes); i++) {
        struct span rest = key;
        if (span_drop_prefix(&rest, span_view_string(shapes[i].prefix)) && rest.len > 0)
            return &shapes[i];
    }
    return NULL;
}

bool placeholder_resembles_key(struct span text)
{
    return text.len >= SHORTEST_KEY_BYTES && shape_of(text);
}

/* Letters and digits pass through every shell, URL and file format unchanged. */
static const struct span plain = SPAN_INIT("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789");

struct placeholder_noise placeholder_noise_new(void)
{
    struct placeholder_noise noise;
    random_fill(&noise, sizeof noise);
    return noise;
}

static void append_random(struct buffer *out, const struct placeholder_noise *noise, struct span alphabet, size_t count)
{
    for (size_t i = 0; i < count; i++)
        buffer_append_byte(out, alphabet.ptr[(uint8_t)noise->bytes[i] % alphabet.len]);
}

/* For clients that decode their token to see when it expires: this one does in 2100. */
static void append_jwt(struct buffer *out, const struct placeholder_noise *noise)
{
    base64url_encode(out, SPAN("{\"alg\":\"HS384\",\"typ\":\"JWT\"}"));
    buffer_append_byte(out, '.');
    base64url_encode(out, SPAN("{\"iss\":\"lychgate\",\"sub\":\"placeholder\",\"exp\":4102444800}"));
    buffer_append_byte(out, '.');
    append_random(out, noise, plain, 384 / 6);
}

struct span placeholder_new(struct span style, const struct secret *secret, struct placeholder_noise noise,
                            struct arena *arena)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    if (span_equal(style, SPAN("jwt"))) {
        append_jwt(&text, &noise);
    } else {
        const struct shape *shape = style.len ? NULL : shape_of(secret_expose(secret));
        buffer_append(&text, style.len ? style : span_view_string(shape ? shape->prefix : "lychgate_"));
        append_random(&text, &noise, plain,
                      shape && shape->random_characters ? shape->random_characters : USUAL_RANDOM_CHARACTERS);
    }
    return arena_copy(arena, buffer_view(&text));
}

struct span placeholder_new_aws_key_id(struct placeholder_noise noise, struct arena *arena)
{
    static const struct span alphabet = SPAN_INIT("ABCDEFGHIJKLMNOPQRSTUVWXYZ234567");
    CLEANUP(buffer_free) struct buffer text = {0};
    buffer_append_string(&text, "AKIA");
    append_random(&text, &noise, alphabet, AWS_RANDOM_CHARACTERS);
    return arena_copy(arena, buffer_view(&text));
}
