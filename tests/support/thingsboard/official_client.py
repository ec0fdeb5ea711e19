"""Drives ThingsBoard's own client, in its own environment: `official_client.py PORT TOKEN`."""

import json
import queue
import sys
import time

from tb_gateway_mqtt import TBGatewayMqttClient

heard = queue.Queue()
gateway = TBGatewayMqttClient("127.0.0.1", int(sys.argv[1]), username=sys.argv[2])


def answer(_gateway, call):
    gateway.gw_send_rpc_reply(call["device"], call["data"]["id"], {"echo": call["data"]["params"]})
    heard.put(call)


gateway.connect()
while not (gateway.is_connected() and gateway.rate_limits_received):
    time.sleep(0.05)
gateway.gw_set_server_side_rpc_request_handler(answer)
gateway.gw_connect_device("Z", "zone").get()
gateway.gw_subscribe_to_all_device_attributes("Z", heard.put)
gateway.gw_request_shared_attributes("Z", ["a", "b"], lambda reply, _error: heard.put(reply))
entry = {"ts": int(time.time() * 1000), "values": {"k": 21.5}}
gateway.send_telemetry(entry).get()
gateway.gw_send_attributes("Z", {"c": "v"}).get()
gateway.gw_send_telemetry("Z", entry).get()
print(json.dumps([gateway.max_payload_size, *(heard.get(timeout=30) for _ in range(3))]))
time.sleep(1)
gateway.disconnect()
