// A mock Z-Wave controller with three nodes, as a serial port on a loopback TCP port.
// Each line on standard input, "NODE HEX", makes that node send that command.
import net from "node:net";
import readline from "node:readline";
import { CommandClass } from "@zwave-js/cc";
import { createAndOpenMockedZWaveSerialPort } from "@zwave-js/serial/mock";
import { MockController, MockNode, createMockZWaveRequestFrame } from "@zwave-js/testing";
import {
  createDefaultMockControllerBehaviors,
  createDefaultMockNodeBehaviors,
} from "zwave-js/Testing";

const CONTROLLER = 1;
const START_OF_FRAME = 1;
const [SENSOR, MODE, SETPOINT, NOTIFICATION, NAMING] = [49, 64, 67, 113, 119];

const supports = (ccId, version, details) => ({ ccId, version, isSupported: true, ...details });
const inOffice = (name) => supports(NAMING, 1, { name, location: "Office" });
const notifies = (events) => supports(NOTIFICATION, 8, { notificationTypesAndEvents: events });
const NODES = {
  2: [
    inOffice("Thermostat"),
    supports(MODE, 2, { supportedModes: [0, 1] }),
    supports(SETPOINT, 3, {
      setpoints: { 1: { minValue: 40, maxValue: 90, defaultValue: 68, scale: "°F" } },
    }),
    supports(SENSOR, 5, { sensors: { 1: { supportedScales: [0] } }, getValue: () => 20 }),
  ],
  3: [inOffice("Window"), notifies({ 6: [22, 23] })],
  4: [inOffice("Motion"), notifies({ 7: [8] })],
};

const { serial, port } = await createAndOpenMockedZWaveSerialPort();
const controller = await MockController.create({
  homeId: 0x7e570001,
  ownNodeId: CONTROLLER,
  mockPort: port,
  serial,
});
controller.defineBehavior(...createDefaultMockControllerBehaviors());
for (const [id, commandClasses] of Object.entries(NODES)) {
  const node = await MockNode.create({ id: Number(id), controller, capabilities: { commandClasses } });
  node.defineBehavior(...createDefaultMockNodeBehaviors());
  node.state.set("ThermostatMode_mode", 1);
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

readline
  .createInterface({ input: process.stdin })
  .on("close", () => process.exit())
  .on("line", (line) => {
    const [id, hex] = line.split(" ");
    const [ccId, ccCommand, ...payload] = Buffer.from(hex, "hex");
    const command = new CommandClass({
      nodeId: CONTROLLER,
      ccId,
      ccCommand,
      payload: Buffer.from(payload),
    });
    const frame = createMockZWaveRequestFrame(command, { ackRequested: false });
    controller.nodes.get(Number(id)).sendToController(frame);
  });

for await (const { data } of serial.readable) {
  driver?.write(typeof data === "number" ? Buffer.of(data) : data);
}
