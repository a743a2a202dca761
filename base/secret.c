#include "base/secret.h"

#include "base/memory.h"

struct secret {
    size_t len;
    char bytes[];
};

struct secret *secret_new(struct span bytes)
{
    struct secret *secret = memory_new(sizeof *secret + bytes.len + 1);
    secret->len = bytes.len;
    if (bytes.len)
        memcpy(secret->bytes, bytes.ptr, bytes.len);
    return secret;
}

struct secret *secret_copy(const struct secret *secret)
{
    return secret ? secret_new(secret_expose(secret)) : NULL;
}

struct span secret_expose(const struct secret *secret)
{
    return secret ? (struct span){secret->bytes, secret->len} : SPAN("");
}

struct secret *secret_take(struct secret **source)
{
    struct secret *secret = *source;
    *source = NULL;
    return secret;
}

void secret_free(struct secret **secret)
{
    if (*secret)
        explicit_bzero((*secret)->bytes, (*secret)->len);
    memory_free(secret);
}
