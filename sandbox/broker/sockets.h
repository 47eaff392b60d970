/* The broker's sockets: those in the sandbox's network namespace (sandbox/jail.h), and new ones on
 * the host. It may configure the former until it confines itself, because its user owns the
 * sandbox's user namespace. */
#pragma once

#include "policy/base/message.h"
#include "policy/net/policy.h"
#include "sandbox/broker/packet.h"
#include "sandbox/jail.h"

/* The policy denies the listeners' addresses, so only the nftables rules lead to them. */
extern const struct address listener_address4, listener_address6;
enum { LISTENER_PORT = 65531, SYN_LOG_GROUP = 1, KEEPALIVE_SECONDS = 60 };
/* Of the packets that the broker writes itself, and of those from its TCP sockets. */
enum { APPROVED_MARK = 1, STREAM_MARK = 2 };

/* The hop to the broker never loses a packet, and BBR's pacing would only slow it. */
#define INSIDE_CONGESTION "reno"

/* Keeps what jail_send_sockets sent. */
void sockets_adopt(uint8_t present, const struct message_fds *fds);
/* Makes transparent listeners of those that are meant to be, and closes the rest. */
int sockets_prepare_transparent(bool ipv6);
/* Closes all but the IPv4 UDP socket. */
void sockets_prepare_proxy_mode(void);
/* Binds a socket inside, and makes it listen if it is a stream. Sets errno only. */
int sockets_bind(int fd, int type, const struct address *address, uint16_t port);
/* -1 if there is none for that family. */
int sockets_get(enum jail_socket which, int family);

/* Room for one packet, and its delivery to that address inside. */
extern uint8_t packet_room[PACKET_ROOM];
void sockets_inject(size_t size, const struct address *to);
/* Delivers a datagram from the tuple's destination to its source. */
void sockets_reply(const struct tuple *tuple, const void *data, size_t size);

/* A non-blocking socket on the host, connected or on its way. Sets errno only. */
int sockets_dial(int type, const union socket_address *to);
enum refusal refusal_for(int error);

int set_option(int fd, int level, int name, int value);
