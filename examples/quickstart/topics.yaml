topics:
  - name: batteries
    pattern: Site.*.Sensor.*.Battery
    producer: sensor-{Sensor}
