"""Acts as a device with Eclipse Paho, and prints one line for each answer of the server.

Arguments: the MQTT version (311 or 5), the port on 127.0.0.1, the authority's certificate, a token and a site.
The device subscribes to its site, publishes, and then drops its connection, which leaves a will.
"""

import os
import queue
import sys

from paho.mqtt import client as mqtt

PATIENCE_SECONDS = 120

version, port, certificate, token, site = sys.argv[1:]
battery = f"Site/{site}/Battery"

acknowledgements = queue.Queue()
messages = queue.Queue()


def print_next(lines):
    print(lines.get(timeout=PATIENCE_SECONDS), flush=True)


def on_connect(_client, _userdata, _flags, reason, _properties):
    acknowledgements.put(f"connect: {reason}")


def on_subscribe(_client, _userdata, _packet_id, reasons, _properties):
    acknowledgements.put(f"subscribe: {reasons[0]}")


def on_publish(_client, _userdata, _packet_id, reason, _properties):
    acknowledgements.put(f"publish: {reason}")


def on_message(_client, _userdata, message):
    messages.put(f"{message.topic} retain={message.retain:d} [{message.payload.decode()}]")


protocol = mqtt.MQTTv5 if version == "5" else mqtt.MQTTv311
client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, protocol=protocol)
client.on_connect = on_connect
client.on_subscribe = on_subscribe
client.on_publish = on_publish
client.on_message = on_message
client.tls_set(certificate)
client.username_pw_set("any", token)
client.will_set(battery, '{"percent": 9}', qos=1)
client.connect("127.0.0.1", int(port))
client.loop_start()
print_next(acknowledgements)

client.subscribe(f"Site/{site}/#", qos=2)
print_next(acknowledgements)
print_next(messages)

for qos in (0, 1, 2):
    client.publish(battery, f'{{"percent": {qos}}}', qos=qos)
    print_next(acknowledgements)
    print_next(messages)

client.publish(battery, '{"percent": "full"}', qos=1)
print_next(acknowledgements)

client.publish(battery, None, qos=1)
print_next(acknowledgements)
print_next(messages)

os._exit(0)  # without a DISCONNECT
