/* An HTTP/1.1 load: asks for one path for a while, and fails unless every answer is a 200 of the expected size.
 *
 *     client HOST PORT PATH RESPONSE_BYTES UPLOAD_BYTES CONNECTIONS SECONDS busy|paced|fresh PACE
 *
 * PACE is in requests a second, and counts only for `paced`.
 * It sends $KEY as a bearer token, through $HTTPS_PROXY if that is set. So that the gateway can be measured on both
 * sides of the work, it opens and uses its connections, prints "ready" and waits for a line; then it works, prints its
 * figures as JSON, and waits for another line before it closes them. SIGTERM ends the work early. */
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "tests/bench/tools/link.h"

enum { HEAD_BYTES = 4096, PIECE_BYTES = 16 * 1024 };

struct load {
    const char *host, *port;
    long response_bytes, upload_bytes, connections;
    double seconds, pace;
    char request[HEAD_BYTES], tunnel_request[HEAD_BYTES];
    struct sockaddr_in address;
    SSL_CTX *context;
    SSL **links;
    long requests, tickets;
    double *latencies_s; /* of each request, when they are paced */
};

static double now_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static bool is_over(double end_s)
{
    sigset_t pending;
    sigpending(&pending);
    return sigismember(&pending, SIGTERM) || now_s() >= end_s;
}

/* The proxy is "http://[LOGIN@]HOST:PORT". */
static void use_proxy(struct load *load, const char *url)
{
    char login[HEAD_BYTES / 4] = "", host[256], port[8];
    const char *at = strchr(url, '@');
    require(!at || sscanf(url, "http://%1023[^@]", login) == 1, "reading the proxy's login");
    require(sscanf(at ? at + 1 : url + strlen("http://"), "%255[^:]:%7[0-9]", host, port) == 2, "reading the proxy");
    unsigned char encoded[HEAD_BYTES / 2];
    EVP_EncodeBlock(encoded, (unsigned char *)login, (int)strlen(login));
    snprintf(load->tunnel_request, HEAD_BYTES, "CONNECT %s:%s HTTP/1.1\r\nHost: %s:%s\r\n%s%s%s\r\n", load->host,
             load->port, load->host, load->port, at ? "Proxy-Authorization: Basic " : "", encoded, at ? "\r\n" : "");
    load->address = link_resolve(host, port);
}

static SSL *open_link(struct load *load)
{
    int socket = link_dial(&load->address);
    if (*load->tunnel_request) {
        char answer[HEAD_BYTES] = "";
        require(write(socket, load->tunnel_request, strlen(load->tunnel_request)) > 0 &&
                    read(socket, answer, sizeof answer - 1) > 0,
                "asking for a tunnel");
        require(strstr(answer, " 200 "), answer);
    }
    return link_connect(load->context, socket, load->host);
}

static void send_request(const struct load *load, SSL *link)
{
    static const char piece[PIECE_BYTES];
    require(SSL_write(link, load->request, (int)strlen(load->request)) > 0, "sending a head");
    for (long left = load->upload_bytes; left > 0; left -= PIECE_BYTES)
        require(SSL_write(link, piece, left < PIECE_BYTES ? (int)left : PIECE_BYTES) > 0, "sending a body");
}

static int receive(SSL *link, char *bytes, long room)
{
    int size = SSL_read(link, bytes, (int)room);
    require(size > 0, "reading a response");
    return size;
}

static void read_response(struct load *load, SSL *link)
{
    char bytes[PIECE_BYTES];
    char *head_end = NULL;
    long size = 0;
    while (!head_end) {
        size += receive(link, bytes + size, PIECE_BYTES - 1 - size);
        bytes[size] = '\0';
        head_end = strstr(bytes, "\r\n\r\n");
    }
    static const char status[] = "HTTP/1.1 200 ", field[] = "\r\nContent-Length:";
    const char *length = strcasestr(bytes, field);
    require(strncmp(bytes, status, strlen(status)) == 0 && length &&
                strtol(length + strlen(field), NULL, 10) == load->response_bytes,
            bytes);
    long left = load->response_bytes - (bytes + size - head_end - 4);
    while (left > 0)
        left -= receive(link, bytes, PIECE_BYTES);
    require(left == 0, "a body is as long as it says");
    load->requests++;
}

static void exchange(struct load *load, SSL *link)
{
    send_request(load, link);
    read_response(load, link);
}

/* Every connection has one request under way. */
static void run_busy(struct load *load, double end_s)
{
    struct pollfd *sockets = calloc((size_t)load->connections, sizeof *sockets);
    for (long i = 0; i < load->connections; i++) {
        sockets[i] = (struct pollfd){.fd = SSL_get_fd(load->links[i]), .events = POLLIN};
        send_request(load, load->links[i]);
    }
    for (long busy = load->connections; busy > 0;) {
        require(poll(sockets, (nfds_t)load->connections, 20 * 1000) > 0, "waiting for a response");
        bool is_last = is_over(end_s);
        for (long i = 0; i < load->connections; i++) {
            if (!sockets[i].revents)
                continue;
            read_response(load, load->links[i]);
            if (is_last) {
                sockets[i].fd = -1;
                busy--;
            } else {
                send_request(load, load->links[i]);
            }
        }
    }
    free(sockets);
}

/* A request that a slow one has held up counts from when it was due, so a stall weighs as much as it lasts. */
static void run_paced(struct load *load, double end_s)
{
    long count = (long)(load->seconds * load->pace) + 1;
    load->latencies_s = calloc((size_t)count, sizeof(double));
    for (long i = 0; i < count; i++) {
        double start_s = end_s - load->seconds + (double)i / load->pace;
        double early_s = start_s - now_s();
        if (early_s > 0) {
            usleep((useconds_t)(early_s * 1e6));
            start_s = now_s();
        }
        exchange(load, load->links[i % load->connections]);
        load->latencies_s[i] = now_s() - start_s;
    }
}

/* Each request has a connection of its own, with a full handshake. */
static void run_fresh(struct load *load, double end_s)
{
    do {
        SSL *link = open_link(load);
        exchange(load, link);
        link_close(link);
    } while (!is_over(end_s));
}

static const struct manner {
    const char *name;
    void (*run)(struct load *load, double end_s);
} manners[] = {{"busy", run_busy}, {"paced", run_paced}, {"fresh", run_fresh}};

static int count_ticket(SSL *link, UNUSED SSL_SESSION *session)
{
    struct load *load = SSL_CTX_get_app_data(SSL_get_SSL_CTX(link));
    load->tickets++;
    return 0;
}

static void prepare(struct load *load, const char *path)
{
    const char *key = getenv("KEY"), *proxy = getenv("HTTPS_PROXY");
    require(key, "KEY is set");
    char length[64] = "";
    if (load->upload_bytes)
        snprintf(length, sizeof length, "Content-Length: %ld\r\n", load->upload_bytes);
    bool has_port = strcmp(load->port, "443") != 0;
    snprintf(load->request, HEAD_BYTES,
             "%s %s HTTP/1.1\r\nHost: %s%s%s\r\nUser-Agent: bench\r\nAccept: */*\r\nAuthorization: Bearer %s\r\n%s\r\n",
             load->upload_bytes ? "POST" : "GET", path, load->host, has_port ? ":" : "", has_port ? load->port : "",
             key, length);
    if (proxy)
        use_proxy(load, proxy);
    else
        load->address = link_resolve(load->host, load->port);

    load->context = link_client_context_new("http/1.1");
    SSL_CTX_set_app_data(load->context, load);
    SSL_CTX_set_session_cache_mode(load->context, SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL);
    SSL_CTX_sess_set_new_cb(load->context, count_ticket);
    load->links = calloc((size_t)load->connections, sizeof(SSL *));
    for (long i = 0; i < load->connections; i++) {
        load->links[i] = open_link(load);
        exchange(load, load->links[i]);
    }
    load->requests = 0;
}

static void await_line(void)
{
    fflush(stdout);
    char byte = 0;
    while (byte != '\n' && read(STDIN_FILENO, &byte, 1) == 1)
        continue;
}

static void print_figures(const struct load *load, double seconds)
{
    printf("{\"requests\": %ld, \"seconds\": %f, \"tickets\": %ld, \"latencies_s\": [", load->requests, seconds,
           load->tickets);
    for (long i = 0; load->latencies_s && i < load->requests; i++)
        printf("%s%.7f", i ? "," : "", load->latencies_s[i]);
    puts("]}");
}

int main(int argc, char **argv)
{
    const struct manner *manner = NULL;
    for (size_t i = 0; argc == 10 && i < COUNT(manners); i++)
        if (strcmp(argv[8], manners[i].name) == 0)
            manner = &manners[i];
    require(manner, "the arguments are those at the top of client.c");
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTERM);
    sigaddset(&blocked, SIGPIPE);
    sigprocmask(SIG_BLOCK, &blocked, NULL);

    struct load load = {.host = argv[1],
                        .port = argv[2],
                        .response_bytes = strtol(argv[4], NULL, 10),
                        .upload_bytes = strtol(argv[5], NULL, 10),
                        .connections = strtol(argv[6], NULL, 10),
                        .seconds = strtod(argv[7], NULL),
                        .pace = strtod(argv[9], NULL)};
    prepare(&load, argv[3]);
    puts("ready");
    await_line();
    double start_s = now_s();
    if (load.seconds > 0)
        manner->run(&load, start_s + load.seconds);
    print_figures(&load, now_s() - start_s);
    await_line();
    for (long i = 0; i < load.connections; i++)
        link_close(load.links[i]);
    free(load.links);
    free(load.latencies_s);
}
