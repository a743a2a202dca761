#include "certs/java_store.h"

#include "base/buffer.h"

enum { OCTET_STRING = 0x04, SEQUENCE = 0x30, SET = 0x31, EXPLICIT_0 = 0xa0, LONG_LENGTH = 0x80 };

/* Whole DER values. */
#define VERSION_3 SPAN("\x02\x01\x03")
#define OID_DATA SPAN("\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07\x01")
#define OID_CERTIFICATE_BAG SPAN("\x06\x0b\x2a\x86\x48\x86\xf7\x0d\x01\x0c\x0a\x01\x03")
#define OID_X509_CERTIFICATE SPAN("\x06\x0a\x2a\x86\x48\x86\xf7\x0d\x01\x09\x16\x01")
#define OID_JAVA_TRUSTED_USAGE SPAN("\x06\x0c\x60\x86\x48\x01\x86\xf9\x66\xad\xca\x7b\x01\x01")
#define OID_ANY_USAGE SPAN("\x06\x04\x55\x1d\x25\x00")

static struct span wrap_two(struct arena *arena, uint8_t tag, struct span first, struct span second)
{
    size_t length = first.len + second.len, width = 0;
    while (length >= LONG_LENGTH && length >> (8 * width))
        width++;
    CLEANUP(buffer_free) struct buffer value = {0};
    buffer_append_big_endian(&value, tag << 8 | (width ? LONG_LENGTH | width : length), 2);
    buffer_append_big_endian(&value, length, width);
    buffer_append(&value, first);
    buffer_append(&value, second);
    return arena_copy(arena, buffer_view(&value));
}

static struct span wrap(struct arena *arena, uint8_t tag, struct span content)
{
    return wrap_two(arena, tag, content, SPAN(""));
}

/* Both a ContentInfo and a CertBag have this form. */
static struct span typed_bytes(struct arena *arena, struct span type, struct span bytes)
{
    return wrap_two(arena, SEQUENCE, type, wrap(arena, EXPLICIT_0, wrap(arena, OCTET_STRING, bytes)));
}

static void append_trusted_bag(struct buffer *bags, struct span certificate)
{
    CLEANUP(arena_free) struct arena arena = {0};
    CLEANUP(buffer_free) struct buffer fields = {0};
    buffer_append(&fields, OID_CERTIFICATE_BAG);
    buffer_append(&fields, wrap(&arena, EXPLICIT_0, typed_bytes(&arena, OID_X509_CERTIFICATE, certificate)));
    /* Java passes over a certificate that lacks this attribute. */
    struct span trusted = wrap_two(&arena, SEQUENCE, OID_JAVA_TRUSTED_USAGE, wrap(&arena, SET, OID_ANY_USAGE));
    buffer_append(bags, wrap_two(&arena, SEQUENCE, buffer_view(&fields), wrap(&arena, SET, trusted)));
}

struct span java_store_new(const struct span *certificates, size_t count, struct arena *arena)
{
    CLEANUP(buffer_free) struct buffer bags = {0};
    for (size_t i = 0; i < count; i++)
        append_trusted_bag(&bags, certificates[i]);
    CLEANUP(arena_free) struct arena scratch = {0};
    struct span safe = typed_bytes(&scratch, OID_DATA, wrap(&scratch, SEQUENCE, buffer_view(&bags)));
    return wrap_two(arena, SEQUENCE, VERSION_3, typed_bytes(&scratch, OID_DATA, wrap(&scratch, SEQUENCE, safe)));
}
