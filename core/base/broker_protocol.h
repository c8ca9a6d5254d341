/*
 * What a gate and fleetgate-broker agree on. Only macros, as the broker links nothing but libc.
 *
 *     sudo fleetgate-broker BROKER_PROTOCOL stdin|fd [NAME=value...] /PROGRAM [ARG...]
 *
 * The broker's input is a SOCK_SEQPACKET socket. It sends BROKER_READY once it has dropped privilege, and
 * gets one packet back: the secret, and for `fd` the command's input as a descriptor. If the program then
 * cannot be executed, it sends BROKER_FAILED. Each of the two is followed by one byte: 0, or the errno.
 */
#pragma once

#define BROKER_PROTOCOL "1"
/* Printed by --version. A gate finds it in the broker's file, so that it need not run an unknown program. */
#define BROKER_BANNER "fleetgate-broker protocol " BROKER_PROTOCOL "\n"

#define BROKER_READY 'R'
#define BROKER_FAILED 'F'
#define BROKER_PACKET_LIMIT 4096 /* fits any pipe, so filling one never waits */
#define BROKER_SECRET_FD 3
