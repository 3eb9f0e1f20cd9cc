# whylate's ready rules for ROS 2. To change them, copy this file and give it to --rules.
#
# A message is one publish, and each subscription that takes it is a branch, which ends as its
# callback starts. Message addresses are reused, so they tie nothing: within a process events are
# tied by their thread, and between processes by the DDS source timestamp.
#
# whylate:take is not ROS 2's: the reader makes it from rmw_take, and from what follows on the thread.
#
# Rules come in pairs where a trace may have begun after its nodes, and so lack their names.
rules:
  # Names.
  - event: ros2:rcl_node_init
    remember:
      node[$host, $pid, node_handle]: node_name
  - event: ros2:rcl_publisher_init
    remember:
      topic[$host, $pid, publisher_handle]: topic_name
      has_names[$host, $pid]: 1
  - event: ros2:rcl_subscription_init
    remember:
      subscriber[$host, $pid, subscription_handle]: node[$host, $pid, node_handle]
      subscribed[topic_name]: 1
  - event: ros2:rcl_subscription_init
    remember:
      subscribed[topic_name]: 1
  - event: ros2:rclcpp_subscription_init
    remember:
      subscriber[$host, $pid, subscription]: subscriber[$host, $pid, subscription_handle]
  - event: ros2:rclcpp_ipb_to_subscription
    remember:
      owner[$host, $pid, ipb]: subscription
  - event: ros2:rclcpp_buffer_to_ipb
    remember:
      owner[$host, $pid, buffer]: ipb
  - event: ros2:rclcpp_subscription_callback_added
    remember:
      owner[$host, $pid, callback]: subscription

  # What was just passed within the process goes outside too, if rcl publishes it next.
  - event: ros2:rclcpp_publish
    when:
      has_passed[$stream]: 1
    as: note
    forget: ["has_passed[$stream]", "begun[$stream]", "sending[$stream]", "sending_on[$stream]"]
  - event: ros2:rcl_publish
    as: middle
    name: rcl_publish {topic[$host, $pid, publisher_handle]}
    parent: passed[$stream, publisher_handle]
    id: $new
    remember:
      sending[$stream]: $id
      sending_on[$stream]: topic[$host, $pid, publisher_handle]
    forget: passed[$stream, publisher_handle]

  # Publishing. rclcpp's event does not say the topic; other clients, and logging, begin in rcl.
  - event: ros2:rclcpp_publish
    as: first
    name: rclcpp_publish
    id: $new
    remember:
      begun[$stream]: $id
    forget: ["sending[$stream]", "sending_on[$stream]"]
  - event: ros2:rcl_publish
    when:
      subscribed[topic[$host, $pid, publisher_handle]]: 1
    as: middle
    name: rcl_publish {topic[$host, $pid, publisher_handle]}
    id: begun[$stream]
    remember: &sending_on_topic
      sending[$stream]: $id
      sending_on[$stream]: topic[$host, $pid, publisher_handle]
    forget: begun[$stream]
  - event: ros2:rcl_publish
    when:
      subscribed[topic[$host, $pid, publisher_handle]]: 1
    as: first
    name: publish {topic[$host, $pid, publisher_handle]}
    id: $new
    remember: *sending_on_topic
  # With no subscription in the trace, a publish is no message.
  - event: ros2:rcl_publish
    as: discard
    name: unheard {topic[$host, $pid, publisher_handle]}
    id: begun[$stream]
    forget: begun[$stream]
  - event: ros2:rcl_publish
    as: note
    name: unheard {topic[$host, $pid, publisher_handle]}
    forget: ["sending[$stream]", "sending_on[$stream]"]
  - event: ros2:rcl_publish
    as: middle
    name: rcl_publish
    id: begun[$stream]
    remember:
      sending[$stream]: $id
    forget: begun[$stream]
  # Logging publishes through a copy of its handle, which no event names.
  - event: ros2:rcl_publish
    when:
      has_names[$host, $pid]: 1
    as: note
    name: unheard log
    forget: ["sending[$stream]", "sending_on[$stream]"]
  - event: ros2:rcl_publish
    as: first
    name: publish
    id: $new
    remember:
      sending[$stream]: $id
    forget: sending_on[$stream]

  # The source timestamp is in rmw_publish from Jazzy on, and before that in an instrumented DDS.
  - event: &writes [ros2:rmw_publish, dds:write]
    as: middle
    name: dds_write {sending_on[$stream]}
    id: sending[$stream]
    child:
      id: ["sending_on[$stream]", timestamp]
      space: dds
      hashed: true
    forget: ["sending[$stream]", "sending_on[$stream]"]
  - event: *writes
    as: middle
    name: dds_write
    id: sending[$stream]
    remember:
      written_unnamed[timestamp]: $id
    forget: sending[$stream]

  # Taking, and the callback that the same thread runs next. A link, unlike a look-up, also ties a
  # take that another host's clock puts before its publish.
  - event: whylate:take
    when: {ends: 1}
    as: end
    name: &take take {topic} by {node}
    parent: written_unnamed[source_timestamp]
    id: $new
  - event: whylate:take
    when: {ends: 1}
    as: end
    name: *take
    parent: &written
      id: [topic, source_timestamp]
      space: dds
      hashed: true
    id: $new
  - event: whylate:take
    when: {ends: 1}
    as: end
    name: take without callback
    parent: written_unnamed[source_timestamp]
    id: $new
  - event: whylate:take
    as: middle
    name: *take
    parent: written_unnamed[source_timestamp]
    id: $new
    remember: &taken_on_topic
      taken[$stream]: $id
      taken_on[$stream]: topic
      taken_by[$stream]: node
  - event: whylate:take
    as: middle
    name: *take
    parent: *written
    id: $new
    remember: *taken_on_topic
  - event: whylate:take
    as: middle
    name: take
    parent: written_unnamed[source_timestamp]
    id: $new
    remember:
      taken[$stream]: $id
    forget: taken_on[$stream]
  - event: whylate:take
    as: note
    name: unmatched take
    forget: taken[$stream]
  # The executor moves on: what was taken and got no callback must not get the next one.
  - event: ros2:rclcpp_executor_execute
    forget: taken[$stream]

  # Within a process, from Iron on, a message goes through a ring buffer for each subscription.
  - event: ros2:rclcpp_intra_publish
    when:
      subscribed[topic[$host, $pid, publisher_handle]]: 1
    as: first
    name: intra_publish {topic[$host, $pid, publisher_handle]}
    id: $new
    remember:
      passing[$stream]: $id
      passing_on[$stream]: topic[$host, $pid, publisher_handle]
      passed[$stream, publisher_handle]: $id
      has_passed[$stream]: 1
  - event: ros2:rclcpp_intra_publish
    forget: ["passing[$stream]", "passed[$stream, publisher_handle]"]
  - event: ros2:rclcpp_ring_buffer_enqueue
    as: middle
    name: enqueue {passing_on[$stream]}
    parent: passing[$stream]
    id: $new
    remember:
      slot[$host, $pid, buffer, index]: $id
      buffer_on[$host, $pid, buffer]: passing_on[$stream]
  - event: ros2:rclcpp_ring_buffer_dequeue
    as: middle
    name: dequeue {buffer_on[$host, $pid, buffer]}
    id: slot[$host, $pid, buffer, index]
    remember:
      taken[$stream]: $id
      taken_on[$stream]: buffer_on[$host, $pid, buffer]
      taken_by[$stream]: subscriber[$host, $pid, owner[$host, $pid, owner[$host, $pid, buffer]]]
    forget: slot[$host, $pid, buffer, index]
  - event: ros2:rclcpp_ring_buffer_dequeue
    as: middle
    name: dequeue {buffer_on[$host, $pid, buffer]}
    id: slot[$host, $pid, buffer, index]
    remember:
      taken[$stream]: $id
      taken_on[$stream]: buffer_on[$host, $pid, buffer]
      taken_by[$stream]: $process
    forget: slot[$host, $pid, buffer, index]

  - event: ros2:callback_start
    as: end
    name: callback {taken_on[$stream]} in {subscriber[$host, $pid, owner[$host, $pid, callback]]}
    id: taken[$stream]
    forget: taken[$stream]
  - event: ros2:callback_start
    as: end
    name: callback {taken_on[$stream]} in {taken_by[$stream]}
    id: taken[$stream]
    forget: taken[$stream]
  - event: ros2:callback_start
    as: end
    name: callback
    id: taken[$stream]
    forget: taken[$stream]
  - event: ros2:callback_end
    forget: has_passed[$stream]
