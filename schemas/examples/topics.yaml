topics:
  - name: readings
    pattern: Site.*.Sensor.*.Reading
    producer: sensor-{Sensor}
    ttl: 30d
    consumers:
      - {id: billing, majors: [1]}
      - {id: dashboard, majors: [1, 2]}
