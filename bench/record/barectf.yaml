%YAML 1.2
--- !<tag:barectf.org,2020/3/config>
trace:
  type:
    $include: [stdint.yaml]
    native-byte-order: little-endian
    clock-types:
      counter: {frequency: 1000000000, $c-type: uint64_t}
    data-stream-types:
      default:
        $is-default: true
        $default-clock-type-name: counter
        event-record-types:
          stage:
            payload-field-type:
              class: structure
              members: [{stage: uint8}, {id: uint64}, {first: uint64}, {second: uint64}]
