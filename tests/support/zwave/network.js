// A mock Z-Wave controller with its nodes, as a serial port on a loopback TCP port:
// `node network.js PORT NETWORK`. Each line on standard input is "NODE ACTION [ARGUMENT]".
import net from "node:net";
import readline from "node:readline";
import { createAndOpenMockedZWaveSerialPort } from "@zwave-js/serial/mock";
import { MockController, MockNode } from "@zwave-js/testing";
import {
  createDefaultMockControllerBehaviors,
  createDefaultMockNodeBehaviors,
} from "zwave-js/Testing";
import { CONTROLLER, NETWORKS, Thermostat, fromHex, send } from "./nodes.js";

const START_OF_FRAME = 1;

const { serial, port } = await createAndOpenMockedZWaveSerialPort();
const controller = await MockController.create({
  homeId: 0x7e570001,
  ownNodeId: CONTROLLER,
  mockPort: port,
  serial,
});
controller.defineBehavior(...createDefaultMockControllerBehaviors());
const thermostats = {};
for (const [id, details] of Object.entries(NETWORKS[process.argv[3]])) {
  const capabilities = { txDelay: 2, ...details };
  const node = await MockNode.create({ id: Number(id), controller, capabilities });
  node.defineBehavior(...createDefaultMockNodeBehaviors());
  node.state.set("ThermostatMode_mode", 1);
  thermostats[id] = Thermostat.of(node);
  controller.addNode(node);
}

// TCP may join or split frames, and the mock controller wants them one at a time.
function forwardFrames(socket) {
  let pending = Buffer.alloc(0);
  socket.on("data", (chunk) => {
    pending = Buffer.concat([pending, chunk]);
    while (pending.length) {
      const size = pending[0] === START_OF_FRAME ? pending[1] + 2 : 1;
      if (!(size <= pending.length)) break;
      serial.writeAsync(pending.subarray(0, size));
      pending = pending.subarray(size);
    }
  });
}

// The mock gives up with an error on each frame that a stopped server does not acknowledge.
process.on("unhandledRejection", () => {});

let driver;
net
  .createServer((socket) => {
    driver = socket.setNoDelay().on("error", () => {});
    forwardFrames(socket);
  })
  .listen(Number(process.argv[2]), "127.0.0.1", () => console.log("listening"));

const ACTIONS = {
  send: (id, hex) => send(controller.nodes.get(Number(id)), fromHex(hex)),
  turn: (id, value) => thermostats[id].turn(Number(value)),
  wake: (id) => thermostats[id].wake(),
  ignore: (id, flag) => (thermostats[id].ignores = flag === "1"),
  show: (id) => console.log(JSON.stringify(thermostats[id])),
};

readline
  .createInterface({ input: process.stdin })
  .on("close", () => process.exit())
  .on("line", (line) => {
    const [id, action, argument] = line.split(" ");
    ACTIONS[action](id, argument);
  });

for await (const { data } of serial.readable) {
  driver?.write(typeof data === "number" ? Buffer.of(data) : data);
}
