#include "import/ctf/ros2.h"

#include "base/hash.h"
#include "base/names.h"
#include "format/evidence.h"

#define CALLBACK_WAIT_NS 1000000000U /* rclcpp calls back within microseconds of its take */
#define KEPT_WRITES 256U             /* of a topic, for takes that leave no event */

struct topic {
    const char *name;
    uint64_t newest_timestamp;
    uint64_t write_count;
    uint64_t *writes; /* the latest source timestamps, in a ring */
};

struct subscription {
    struct topic *topic; /* NULL if tracing began after it did */
    const char *node;
    uint64_t depth;
    uint64_t joined_timestamp; /* the topic's newest when it was made */
    uint64_t next_write;
    bool has_takes, has_callbacks;
};

struct thread {
    uint64_t process;
    struct topic *publishing;
    struct subscription *taker; /* of a take that waits to see whether a callback follows */
    uint64_t take_ns, take_timestamp;
    bool has_dequeued;
    uint32_t activity_end; /* the event that ends its callback, or 0 */
};

/* What a handle is. Each leads to another handle, a name or a structure. */
enum table {
    NODE_NAME,
    PUBLISHER_TOPIC,
    SUBSCRIPTION_BY_RMW,
    SUBSCRIPTION_BY_RCL,
    RCL_BY_RCLCPP,
    RCLCPP_BY_CALLBACK,
    TIMER_BY_CALLBACK,
    SERVICE_BY_CALLBACK,
    SERVICE_NAME,
    OWNING_NODE,
    ACTIVITY_BY_CALLBACK, /* the event that begins it, and that which ends it in the upper half */
    IS_PASSED_INSIDE      /* by a topic's address */
};

struct seen {
    struct wly_ros2 *ros2;
    const struct whylate_record *record;
    const bt_field *payload;
    struct thread *thread;
};

typedef void handler(const struct seen *seen);

struct wly_ros2 {
    struct wly_source *source;
    WLY_ARRAY(handler *) handlers;    /* by event */
    WLY_ARRAY(struct thread) threads; /* by stream */
    WLY_ARRAY(struct subscription *) subscriptions;
    WLY_ARRAY(struct topic *) topics;
    struct wly_names topic_names;
    struct wly_map handles;
    uint32_t take_events[2]; /* without and with names */
};

static uint64_t integer(const struct seen *seen, const char *name)
{
    return (uint64_t)wly_ctf_integer(seen->payload, name, 0);
}

static const char *text(const struct seen *seen, const char *name)
{
    return wly_source_keep_text(seen->ros2->source, wly_ctf_text(seen->payload, name, ""));
}

static uint64_t get(const struct seen *seen, enum table table, uint64_t handle)
{
    return wly_map_get(&seen->ros2->handles, handle, seen->thread->process + table);
}

static void *get_pointer(const struct seen *seen, enum table table, uint64_t handle)
{
    return (void *)(uintptr_t)get(seen, table, handle);
}

static void put(const struct seen *seen, enum table table, uint64_t handle, uint64_t value)
{
    if (value) {
        wly_map_put(&seen->ros2->handles, handle, seen->thread->process + table, value);
    } else {
        wly_map_remove(&seen->ros2->handles, handle, seen->thread->process + table);
    }
}

static struct topic *topic_of(const struct seen *seen)
{
    struct wly_ros2 *ros2 = seen->ros2;
    const char *name = text(seen, "topic_name");
    uint32_t number = wly_names_add(&ros2->topic_names, name);
    if (number == ros2->topics.count) {
        struct topic *topic = *WLY_APPEND(&ros2->topics) = wly_allocate(1, sizeof *topic);
        topic->name = name;
    }
    return ros2->topics.items[number];
}

static struct subscription *add_subscription(const struct seen *seen)
{
    struct subscription *subscription = wly_allocate(1, sizeof *subscription);
    *WLY_APPEND(&seen->ros2->subscriptions) = subscription;
    put(seen, SUBSCRIPTION_BY_RMW, integer(seen, "rmw_subscription_handle"),
        (uintptr_t)subscription);
    return subscription;
}

static void push_take(struct wly_ros2 *ros2, const struct subscription *taker,
                      struct whylate_record record, uint64_t timestamp, bool ends)
{
    static const struct whylate_field fields[] = {
        {.name = "source_timestamp", .type = WHYLATE_TYPE_U64},
        {.name = "ends", .type = WHYLATE_TYPE_U64},
        {.name = "topic", .type = WHYLATE_TYPE_TEXT},
        {.name = "node", .type = WHYLATE_TYPE_TEXT}};
    bool is_named = taker->topic && taker->node;
    if (!ros2->take_events[is_named]) {
        ros2->take_events[is_named] = wly_source_event(
            ros2->source, &(struct whylate_event){.name = "whylate:take",
                                                  .kind = WHYLATE_KIND_NOTE,
                                                  .fields = fields,
                                                  .field_count = is_named ? 4 : 2});
    }
    uint64_t values[] = {timestamp, ends, is_named ? (uintptr_t)taker->topic->name : 0,
                         (uintptr_t)taker->node};
    record.event = ros2->take_events[is_named];
    record.values = values;
    record.flags |= WHYLATE_RECORD_DERIVED;
    wly_source_push(ros2->source, &record);
}

/* Without a callback, the take is the end if its subscription never has one. And rclcpp throws away
 * the copy that DDS brings of what it has passed within the process. */
static void settle_take(struct wly_ros2 *ros2, struct thread *thread, bool has_callback)
{
    struct subscription *taker = thread->taker;
    thread->taker = NULL;
    if (!taker || (!has_callback && wly_map_get(&ros2->handles, (uintptr_t)taker->topic,
                                                thread->process + IS_PASSED_INSIDE))) {
        return;
    }
    taker->has_callbacks |= has_callback;
    struct whylate_record record = {.time_ns = thread->take_ns,
                                    .stream = (uint32_t)(thread - ros2->threads.items)};
    /* A latched topic gives a subscription what was published before it began. */
    if (thread->take_timestamp > taker->joined_timestamp) {
        push_take(ros2, taker, record, thread->take_timestamp, !taker->has_callbacks);
    }
}

static void on_node(const struct seen *seen)
{
    put(seen, NODE_NAME, integer(seen, "node_handle"), (uintptr_t)text(seen, "node_name"));
}

static void on_publisher(const struct seen *seen)
{
    put(seen, PUBLISHER_TOPIC, integer(seen, "publisher_handle"), (uintptr_t)topic_of(seen));
}

static void on_subscription(const struct seen *seen)
{
    struct subscription *subscription = add_subscription(seen);
    struct topic *topic = subscription->topic = topic_of(seen);
    subscription->node = get_pointer(seen, NODE_NAME, integer(seen, "node_handle"));
    uint64_t depth = integer(seen, "queue_depth");
    subscription->depth = depth && depth < KEPT_WRITES ? depth : KEPT_WRITES;
    subscription->joined_timestamp = topic->newest_timestamp;
    subscription->next_write = topic->write_count;
    put(seen, SUBSCRIPTION_BY_RCL, integer(seen, "subscription_handle"), (uintptr_t)subscription);
}

static void on_rclcpp_subscription(const struct seen *seen)
{
    put(seen, RCL_BY_RCLCPP, integer(seen, "subscription"), integer(seen, "subscription_handle"));
}

/* Its address may have been another callback's. */
static void add_callback(const struct seen *seen, enum table owners, const char *owner)
{
    uint64_t callback = integer(seen, "callback");
    for (enum table table = RCLCPP_BY_CALLBACK; table <= SERVICE_BY_CALLBACK; table++) {
        put(seen, table, callback, table == owners ? integer(seen, owner) : 0);
    }
    put(seen, ACTIVITY_BY_CALLBACK, callback, 0);
}

static void on_subscription_callback(const struct seen *seen)
{
    add_callback(seen, RCLCPP_BY_CALLBACK, "subscription");
}

static void on_timer_callback(const struct seen *seen)
{
    add_callback(seen, TIMER_BY_CALLBACK, "timer_handle");
}

static void on_service_callback(const struct seen *seen)
{
    add_callback(seen, SERVICE_BY_CALLBACK, "service_handle");
}

static void on_timer_node(const struct seen *seen)
{
    put(seen, OWNING_NODE, integer(seen, "timer_handle"),
        get(seen, NODE_NAME, integer(seen, "node_handle")));
}

static void on_service(const struct seen *seen)
{
    uint64_t service = integer(seen, "service_handle");
    put(seen, SERVICE_NAME, service, (uintptr_t)text(seen, "service_name"));
    put(seen, OWNING_NODE, service, get(seen, NODE_NAME, integer(seen, "node_handle")));
}

static void on_publish(const struct seen *seen)
{
    seen->thread->publishing =
        get_pointer(seen, PUBLISHER_TOPIC, integer(seen, "publisher_handle"));
}

static void on_intra_publish(const struct seen *seen)
{
    uint64_t topic = get(seen, PUBLISHER_TOPIC, integer(seen, "publisher_handle"));
    put(seen, IS_PASSED_INSIDE, topic, topic);
}

static void on_write(const struct seen *seen)
{
    struct topic *topic = seen->thread->publishing;
    uint64_t timestamp = integer(seen, "timestamp");
    if (topic && timestamp) {
        topic->writes =
            topic->writes ? topic->writes : wly_allocate(KEPT_WRITES, sizeof *topic->writes);
        topic->writes[topic->write_count++ % KEPT_WRITES] = timestamp;
        topic->newest_timestamp = WLY_MAX(topic->newest_timestamp, timestamp);
        seen->thread->publishing = NULL;
    }
}

static void on_next_work(const struct seen *seen)
{
    settle_take(seen->ros2, seen->thread, false);
    seen->thread->has_dequeued = false;
}

static void on_take(const struct seen *seen)
{
    struct thread *thread = seen->thread;
    uint64_t timestamp = integer(seen, "source_timestamp");
    /* DDS discovery has no timestamp. */
    if (integer(seen, "taken") && timestamp) {
        on_next_work(seen);
        thread->taker =
            get_pointer(seen, SUBSCRIPTION_BY_RMW, integer(seen, "rmw_subscription_handle"));
        thread->taker = thread->taker ? thread->taker : add_subscription(seen);
        thread->taker->has_takes = true;
        thread->take_ns = seen->record->time_ns;
        thread->take_timestamp = timestamp;
    }
}

static void on_dequeue(const struct seen *seen)
{
    on_next_work(seen);
    seen->thread->has_dequeued = true;
}

/* A loaned take has no event of its own in most releases. It is taken to be of the oldest message
 * that the subscription's queue still holds, which is sure only if there is just one. */
static void push_loaned_take(const struct seen *seen, struct subscription *taker)
{
    const struct topic *topic = taker->topic;
    uint64_t waiting = topic->write_count - taker->next_write;
    if (waiting) {
        taker->next_write = topic->write_count - WLY_MIN(waiting, taker->depth);
        struct whylate_record record = {.time_ns = seen->record->time_ns,
                                        .stream = seen->record->stream,
                                        .flags = waiting > 1 ? WHYLATE_RECORD_AMBIGUOUS : 0};
        push_take(seen->ros2, taker, record, topic->writes[taker->next_write++ % KEPT_WRITES],
                  false);
    }
}

static uint32_t declare_edge(struct wly_source *source, const char *activity, const char *edge)
{
    char *name = wly_format_text("%s.%s", activity, edge);
    uint32_t event = wly_source_event(source, &(struct whylate_event){.name = name,
                                                                      .kind = WHYLATE_KIND_NOTE,
                                                                      .space = WLY_ACTIVITY_SPACE});
    free(name);
    return event;
}

static uint64_t declare_activity(const struct seen *seen, uint64_t callback,
                                 const struct subscription *subscription)
{
    uint64_t timer = get(seen, TIMER_BY_CALLBACK, callback);
    uint64_t service = get(seen, SERVICE_BY_CALLBACK, callback);
    const char *what = service ? get_pointer(seen, SERVICE_NAME, service) : NULL;
    const char *node = get_pointer(seen, OWNING_NODE, timer ? timer : service);
    if (subscription && subscription->topic) {
        what = subscription->topic->name;
        node = subscription->node;
    }
    char *name =
        wly_format_text("%s%s%s%s%s",
                        timer     ? "timer"
                        : service ? "service"
                                  : "callback",
                        what ? " " : "", what ? what : "", node ? " in " : "", node ? node : "");
    uint64_t events = declare_edge(seen->ros2->source, name, "begin");
    events |= (uint64_t)declare_edge(seen->ros2->source, name, "end") << 32;
    free(name);
    return events;
}

static void push_edge(const struct seen *seen, uint32_t event)
{
    wly_source_push(seen->ros2->source, &(struct whylate_record){.time_ns = seen->record->time_ns,
                                                                 .stream = seen->record->stream,
                                                                 .event = event,
                                                                 .flags = WHYLATE_RECORD_DERIVED});
}

static void on_callback_end(const struct seen *seen)
{
    if (seen->thread->activity_end) {
        push_edge(seen, seen->thread->activity_end);
        seen->thread->activity_end = 0;
    }
}

static void on_callback_start(const struct seen *seen)
{
    struct thread *thread = seen->thread;
    uint64_t callback = integer(seen, "callback");
    uint64_t rclcpp = get(seen, RCLCPP_BY_CALLBACK, callback);
    uint64_t rcl = rclcpp ? get(seen, RCL_BY_RCLCPP, rclcpp) : 0;
    struct subscription *owner = rcl ? get_pointer(seen, SUBSCRIPTION_BY_RCL, rcl) : NULL;
    bool is_inside = thread->has_dequeued || integer(seen, "is_intra_process");
    bool is_others = is_inside || get(seen, TIMER_BY_CALLBACK, callback) ||
                     get(seen, SERVICE_BY_CALLBACK, callback) || (owner && owner != thread->taker);
    owner = owner || is_others ? owner : thread->taker;
    settle_take(seen->ros2, thread, !is_others);
    if (owner && !owner->has_takes && !is_inside) {
        push_loaned_take(seen, owner);
    }
    thread->has_dequeued = false;

    on_callback_end(seen); /* if that event was lost */
    uint64_t events = get(seen, ACTIVITY_BY_CALLBACK, callback);
    events = events ? events : declare_activity(seen, callback, owner);
    put(seen, ACTIVITY_BY_CALLBACK, callback, events);
    push_edge(seen, (uint32_t)events);
    thread->activity_end = (uint32_t)(events >> 32);
}

static void ignore(const struct seen *seen)
{
    (void)seen;
}

static handler *find_handler(const char *name)
{
    static const struct {
        const char *name;
        handler *handle;
    } handlers[] = {
        {"ros2:rcl_node_init", on_node},
        {"ros2:rcl_publisher_init", on_publisher},
        {"ros2:rcl_subscription_init", on_subscription},
        {"ros2:rclcpp_subscription_init", on_rclcpp_subscription},
        {"ros2:rclcpp_subscription_callback_added", on_subscription_callback},
        {"ros2:rclcpp_timer_callback_added", on_timer_callback},
        {"ros2:rclcpp_service_callback_added", on_service_callback},
        {"ros2:rclcpp_timer_link_node", on_timer_node},
        {"ros2:rcl_service_init", on_service},
        {"ros2:rcl_publish", on_publish},
        {"ros2:rclcpp_intra_publish", on_intra_publish},
        {"ros2:rmw_publish", on_write},
        {"dds:write", on_write},
        {"ros2:rclcpp_executor_get_next_ready", on_next_work},
        {"ros2:rclcpp_executor_execute", on_next_work},
        {"ros2:rmw_take", on_take},
        {"ros2:rclcpp_ring_buffer_dequeue", on_dequeue},
        {"ros2:callback_start", on_callback_start},
        {"ros2:callback_end", on_callback_end},
    };
    for (size_t i = 0; name && i < WLY_COUNT_OF(handlers); i++) {
        if (strcmp(handlers[i].name, name) == 0) {
            return handlers[i].handle;
        }
    }
    return ignore;
}

void wly_ros2_see(struct wly_ros2 *ros2, const struct whylate_record *record, const bt_event *event)
{
    handler **handle = WLY_AT(&ros2->handlers, record->event);
    if (!*handle) {
        *handle = find_handler(bt_event_class_get_name(bt_event_borrow_class_const(event)));
    }
    struct thread *thread = WLY_AT(&ros2->threads, record->stream);
    if (!thread->process) {
        const struct whylate_stream_info *info =
            wly_source_stream_info(ros2->source, record->stream);
        thread->process = wly_mix_text((uint64_t)info->pid, info->host) << 8 | 0x80;
    }
    (*handle)(&(struct seen){ros2, record, bt_event_borrow_payload_field_const(event), thread});
}

uint64_t wly_ros2_settle(struct wly_ros2 *ros2, uint64_t time_ns)
{
    uint64_t earliest_ns = time_ns;
    for (size_t i = 0; i < ros2->threads.count; i++) {
        struct thread *thread = &ros2->threads.items[i];
        if (thread->taker && time_ns - thread->take_ns > CALLBACK_WAIT_NS) {
            settle_take(ros2, thread, false);
        }
        earliest_ns = thread->taker ? WLY_MIN(earliest_ns, thread->take_ns) : earliest_ns;
    }
    return earliest_ns;
}

struct wly_ros2 *wly_ros2_new(struct wly_source *source)
{
    struct wly_ros2 *ros2 = wly_allocate(1, sizeof *ros2);
    ros2->source = source;
    return ros2;
}

void wly_ros2_free(struct wly_ros2 *ros2)
{
    if (!ros2) {
        return;
    }
    for (size_t i = 0; i < ros2->subscriptions.count; i++) {
        free(ros2->subscriptions.items[i]);
    }
    for (size_t i = 0; i < ros2->topics.count; i++) {
        free(ros2->topics.items[i]->writes);
        free(ros2->topics.items[i]);
    }
    free(ros2->handlers.items);
    free(ros2->threads.items);
    free(ros2->subscriptions.items);
    free(ros2->topics.items);
    wly_names_free(&ros2->topic_names);
    wly_map_free(&ros2->handles);
    free(ros2);
}
