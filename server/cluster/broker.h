// A JetStream work queue of job ids. Only this file's functions call libnats.
//
// Every call fails if the broker cannot be reached, and nothing reconnects by itself: close the
// context and connect again. No error holds the URL.
#pragma once

#include "server/options.h"
#include "server/stamp.h"

typedef struct {
    const char *url;
    const char *user, *password; // from FLYBALL_NATS_AUTH; a password alone is a token
} BrokerAddress;

// Call before any thread or libcurl starts. The library is shut down when `cx` closes.
BrokerAddress broker_address(Context *cx, const Options *options);

typedef struct Broker Broker;

// It disconnects when `cx` closes.
Broker *broker_connect(Context *cx, const BrokerAddress *address, const char *queue);

// The daemon's side

// Makes the queue afresh, and removes it when `cx` closes. A job that a worker received and did not
// settle within `settle_seconds` goes to another.
void broker_create_queue(Context *cx, Broker *broker, double settle_seconds);
// Does nothing if there is no such queue.
void broker_remove_queue(Broker *broker, const char *queue);
void broker_publish(Context *cx, Broker *broker, const char *job);
// How many jobs the queue holds, with those received and not yet settled.
int64_t broker_depth(Context *cx, Broker *broker);

// A worker's side

void broker_subscribe(Context *cx, Broker *broker);
// False if no job came in that time.
bool broker_receive(Context *cx, Broker *broker, double seconds, Id *job);
// Removes the job last received from the queue. Disconnecting without this puts it back.
void broker_settle(Broker *broker);
