#include "certs/pem.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include "base/memory.h"
#include "base/text.h"

void pem_append_tidy(struct buffer *out, struct span text)
{
    for (struct span line; span_next(&text, '\n', &line);) {
        for (size_t at; line.len && (at = span_find(span_skip(line, 1), SPAN("-----BEGIN "))) != SPAN_NOT_FOUND;) {
            struct span before = text_trim_unseen(span_first(line, at + 1));
            /* Other text before a block may be what comments it out. */
            if (!span_ends_with(before, SPAN("-----")) || !span_starts_with(before, SPAN("-----END ")))
                break;
            buffer_append(out, before);
            buffer_append_byte(out, '\n');
            line = span_skip(line, at + 1);
        }
        buffer_append(out, text_trim_unseen(line));
        buffer_append_byte(out, '\n');
    }
}

BIO *pem_open(struct span text)
{
    /* Growing would leave copies of a key behind. */
    CLEANUP(buffer_wipe) struct buffer tidy = {0};
    buffer_reserve(&tidy, 2 * text.len + 1);
    pem_append_tidy(&tidy, text);
    BIO *pem = memory_require(BIO_new(BIO_s_mem()));
    BIO_set_mem_eof_return(pem, 0);
    int size = (int)buffer_size(&tidy);
    return memory_require(BIO_write(pem, buffer_view(&tidy).ptr, size) == size ? pem : NULL);
}

bool pem_read_certificates(struct span text, STACK_OF(X509) * out, struct error *error)
{
    BIO *pem = pem_open(text);
    /* The empty passphrase keeps OpenSSL from asking the terminal for one. */
    for (X509 *next; (next = PEM_read_bio_X509_AUX(pem, NULL, NULL, (void *)""));)
        memory_require(sk_X509_push(out, next) ? next : NULL);
    BIO_free(pem);
    bool is_at_end = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
    ERR_clear_error();
    return is_at_end || error_set(error, "copy it again, whole, from its BEGIN line to its END line",
                                  "certificate number %d is damaged", sk_X509_num(out) + 1);
}
