/* The keeper: the one process that ends the sandbox's TLS and holds real credentials. The broker
 * judges and dials each connection, and hands over both sockets, so the keeper opens nothing.
 *
 * The supervisor sends it one byte, with the socket to the login warden if there is one. Before the
 * command starts, it answers once: with its authority's certificate in PEM, or with a failure. */
#pragma once

#include "policy/credentials/secret.h"
#include "policy/net/name.h"
#include "sandbox/helper/serial.h"

enum { DIVERSIONS_MAX = 1024, REPORT_TEXT_MAX = 512 };

/* From the broker, with the client's socket and the server's. The ClientHello is still unread. */
struct diversion {
    uint64_t id;
    char name[NAME_ROOM];
    uint16_t port;
};

/* To the broker, which writes the log. */
struct keeper_report {
    uint64_t id;
    enum {
        REPORT_REFUSAL,  /* text is the rule; remedy */
        REPORT_PROGRESS, /* sent, received */
        REPORT_END,      /* text is an error, or empty; sent, received */
    } kind;
    char text[REPORT_TEXT_MAX], remedy[REPORT_TEXT_MAX];
    uint64_t sent, received;
};

struct keeper_setup {
    struct keeper_plan plan;
    int supervisor, broker;
};
serial_layout keeper_layout;

/* The broker's part. Without a host there is no channel. */
struct divert_setup {
    struct diverted_hosts hosts;
    int channel;
};
void divert_layout(struct serial *serial, struct divert_setup *setup);
