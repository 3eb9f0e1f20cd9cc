# whylate's ready rules for --ros2-chains. The build puts the rules of ros2.yaml behind these.
#
# What a subscription's callback publishes carries its message on, so that a journey runs from the
# first publish through every node to the last callback.
rules:
  - event: ros2:callback_start
    name: callback {taken_on[$stream]} in {taken_by[$stream]}
    id: taken[$stream]
    remember:
      serving[$stream]: $id
    forget: taken[$stream]
  - event: ros2:callback_end
    forget: ["serving[$stream]", "has_passed[$stream]", "unbegun[$stream]"]
  - event: ros2:rclcpp_publish
    when:
      has_passed[$stream]: 1
    as: note
    remember:
      unbegun[$stream]: serving[$stream]
    forget: ["has_passed[$stream]", "begun[$stream]", "sending[$stream]", "sending_on[$stream]"]
  - event: ros2:rcl_publish
    when:
      subscribed[topic[$host, $pid, publisher_handle]]: 1
    as: middle
    name: rcl_publish {topic[$host, $pid, publisher_handle]}
    parent: unbegun[$stream]
    id: $new
    remember:
      sending[$stream]: $id
      sending_on[$stream]: topic[$host, $pid, publisher_handle]
    forget: ["unbegun[$stream]", "passed[$stream, publisher_handle]"]
  - event: ros2:rclcpp_publish
    as: middle
    name: rclcpp_publish in {taken_by[$stream]}
    parent: serving[$stream]
    id: $new
    remember:
      begun[$stream]: $id
    forget: ["sending[$stream]", "sending_on[$stream]"]
  - event: ros2:rclcpp_intra_publish
    when:
      subscribed[topic[$host, $pid, publisher_handle]]: 1
    as: middle
    name: intra_publish {topic[$host, $pid, publisher_handle]} in {taken_by[$stream]}
    parent: serving[$stream]
    id: $new
    remember:
      passing[$stream]: $id
      passing_on[$stream]: topic[$host, $pid, publisher_handle]
      has_passed[$stream]: 1

