#include "server/cluster/broker.h"

#include "server/cluster/protocol.h"
#include "server/secret.h"

#include <nats/nats.h>
#include <openssl/crypto.h>
#include <string.h>

enum { WAIT_MILLISECONDS = 2000, PING_MILLISECONDS = 10000, MAX_IDLE_WORKERS = 100000 };
#define CONSUMER "workers"

struct Broker {
    const char *queue, *subject;
    natsOptions *options;
    natsConnection *connection;
    jsCtx *jetstream;
    natsSubscription *subscription;
    natsMsgList received;
};

// nats_GetLastError is not used: it may be stale, and it may quote the URL.
static void require(Context *cx, natsStatus status, const char *action) {
    if (status != NATS_OK)
        fail(cx, "broker_failure", "Could not %s: %s.", action, natsStatus_GetText(status));
}

static void close_library(void *unused) {
    (void)unused;
    nats_CloseAndWait(WAIT_MILLISECONDS);
}

BrokerAddress broker_address(Context *cx, const Options *options) {
    // Once it has used TLS, libnats frees a table of OpenSSL's, which would free it again at exit.
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL);
    require(cx, nats_Open(-1), "start the NATS client");
    context_defer(cx, close_library, NULL);
    BrokerAddress address = {protocol_take_url(cx, options->nats)};
    char *auth = secret_from_environment(cx, "FLYBALL_NATS_AUTH");
    if (auth && strchr(auth, ':'))
        address.user = strsep(&auth, ":");
    address.password = auth;
    return address;
}

static void disconnect(void *argument) {
    Broker *broker = argument;
    if (broker->received.Count > 0)
        natsMsg_Nak(broker->received.Msgs[0], NULL);
    natsMsgList_Destroy(&broker->received);
    natsSubscription_Destroy(broker->subscription);
    jsCtx_Destroy(broker->jetstream);
    natsConnection_Destroy(broker->connection);
    natsOptions_Destroy(broker->options);
}

// Without a handler the library prints. The call that the error concerns fails anyway.
static void ignore_error(natsConnection *connection, natsSubscription *subscription,
                         natsStatus status, void *unused) {
    (void)connection, (void)subscription, (void)status, (void)unused;
}

static void configure(Context *cx, natsOptions *options, const BrokerAddress *address) {
    require(cx, natsOptions_SetURL(options, address->url), "use the --nats URL");
    if (strncasecmp(address->url, "tls://", 6) == 0)
        require(cx, natsOptions_SetSecure(options, true), "use TLS");
    require(cx,
            address->user ? natsOptions_SetUserInfo(options, address->user, address->password)
                          : natsOptions_SetToken(options, address->password),
            "use FLYBALL_NATS_AUTH");
    natsOptions_SetAllowReconnect(options, false);
    natsOptions_SetTimeout(options, WAIT_MILLISECONDS);
    natsOptions_SetPingInterval(options, PING_MILLISECONDS);
    natsOptions_SetSendAsap(options,
                            true); // otherwise each message waits a millisecond for company
    natsOptions_SetErrorHandler(options, ignore_error, NULL);
}

Broker *broker_connect(Context *cx, const BrokerAddress *address, const char *queue) {
    Broker *broker = NEW(cx, Broker);
    *broker = (Broker){arena_printf(cx, "%s", queue), arena_printf(cx, "flyball.%s", queue)};
    context_defer(cx, disconnect, broker);
    require(cx, natsOptions_Create(&broker->options), "connect");
    configure(cx, broker->options, address);
    require(cx, natsConnection_Connect(&broker->connection, broker->options), "connect");
    jsOptions options;
    jsOptions_Init(&options);
    options.Wait = WAIT_MILLISECONDS;
    require(cx, natsConnection_JetStream(&broker->jetstream, broker->connection, &options),
            "use JetStream");
    return broker;
}

void broker_remove_queue(Broker *broker, const char *queue) {
    js_DeleteStream(broker->jetstream, queue, NULL, NULL);
}

static void remove_own_queue(void *argument) {
    Broker *broker = argument;
    broker_remove_queue(broker, broker->queue);
}

void broker_create_queue(Context *cx, Broker *broker, double settle_seconds) {
    remove_own_queue(broker);
    jsStreamConfig stream;
    jsStreamConfig_Init(&stream);
    stream.Name = broker->queue;
    stream.Subjects = &broker->subject;
    stream.SubjectsLen = 1;
    stream.Retention = js_WorkQueuePolicy;
    stream.Storage = js_MemoryStorage; // the database is the record
    require(cx, js_AddStream(NULL, broker->jetstream, &stream, NULL, NULL),
            "create the queue, which needs a nats-server with JetStream on (-js)");
    context_defer(cx, remove_own_queue, broker);

    jsConsumerConfig consumer;
    jsConsumerConfig_Init(&consumer);
    consumer.Durable = CONSUMER;
    consumer.AckPolicy = js_AckExplicit;
    consumer.AckWait = (int64_t)(1e9 * settle_seconds);
    consumer.MaxWaiting = consumer.MaxAckPending = MAX_IDLE_WORKERS;
    require(cx, js_AddConsumer(NULL, broker->jetstream, broker->queue, &consumer, NULL, NULL),
            "create the queue's consumer");
}

void broker_publish(Context *cx, Broker *broker, const char *job) {
    require(cx,
            js_Publish(NULL, broker->jetstream, broker->subject, job, (int)strlen(job), NULL, NULL),
            "publish a job");
}

int64_t broker_depth(Context *cx, Broker *broker) {
    jsConsumerInfo *info = NULL;
    require(cx, js_GetConsumerInfo(&info, broker->jetstream, broker->queue, CONSUMER, NULL, NULL),
            "find the queue");
    int64_t depth = (int64_t)info->NumPending + info->NumAckPending;
    jsConsumerInfo_Destroy(info);
    return depth;
}

void broker_subscribe(Context *cx, Broker *broker) {
    // Bound by name, the consumer is neither created here nor deleted on leaving.
    jsSubOptions options;
    jsSubOptions_Init(&options);
    options.Stream = broker->queue;
    options.Consumer = CONSUMER;
    require(cx,
            js_PullSubscribe(&broker->subscription, broker->jetstream, broker->subject, CONSUMER,
                             NULL, &options, NULL),
            "find the daemon's queue");
}

bool broker_receive(Context *cx, Broker *broker, double seconds, Id *job) {
    natsStatus status = natsSubscription_Fetch(&broker->received, broker->subscription, 1,
                                               (int64_t)(1000 * seconds), NULL);
    if (status == NATS_TIMEOUT)
        return false;
    require(cx, status, "receive a job");
    const char *text = natsMsg_GetData(broker->received.Msgs[0]);
    *job = id_from(text ? text : "");
    return true;
}

void broker_settle(Broker *broker) {
    natsMsg_Ack(broker->received.Msgs[0], NULL); // if this is lost, the next claim is refused
    natsMsgList_Destroy(&broker->received);
    broker->received = (natsMsgList){0};
}
