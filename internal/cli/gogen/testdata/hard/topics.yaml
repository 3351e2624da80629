topics:
  - {name: readings, pattern: Site.*.Sensor.*.Reading, producers: ["*"], description: "*/ `x`\n\n+build no"}
  - {name: type, pattern: Type.*.String.*.Topicpath.*.Node.*.Node.*.温度.*._1.*.Mode, producer: p}
  - {name: 1-host, pattern: Host.10~2E0~2E0~2E1.Mode, producer: p}
  - {name: any.thing, pattern: Any.*.*.*.*, type: Mode, producer: p}
  - {name: any-thing, pattern: Rest.*.Append.*.>, type: Mode, producer: p}
  - {name: tail, pattern: Tail.>, type: Mode, producer: p}
