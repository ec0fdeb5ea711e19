// The mock nodes of each test network, and how its thermostats behave.
import {
  CommandClass,
  ThermostatModeCCSet,
  ThermostatSetpointCCGet,
  ThermostatSetpointCCReport,
  ThermostatSetpointCCSet,
  WakeUpCCIntervalCapabilitiesGet,
  WakeUpCCIntervalGet,
  WakeUpCCNoMoreInformation,
} from "@zwave-js/cc";
import { createMockZWaveRequestFrame } from "@zwave-js/testing";

export const CONTROLLER = 1;
const [SENSOR, MODE, SETPOINT, NOTIFICATION, NAMING, WAKE_UP] = [49, 64, 67, 113, 119, 132];
const HEATING = 1;
const WAKE_UP_S = 300;

const supports = (ccId, version, details) => ({ ccId, version, isSupported: true, ...details });
const inOffice = (name) => supports(NAMING, 1, { name, location: "Office" });
const notifies = (events) => supports(NOTIFICATION, 8, { notificationTypesAndEvents: events });
const heats = (minValue, maxValue, defaultValue, scale) => [
  supports(MODE, 2, { supportedModes: [0, 1] }),
  supports(SETPOINT, 3, { setpoints: { [HEATING]: { minValue, maxValue, defaultValue, scale } } }),
  supports(SENSOR, 5, { sensors: { 1: { supportedScales: [0] } }, getValue: () => 20 }),
];

export const NETWORKS = {
  office: {
    2: { commandClasses: [inOffice("Thermostat"), ...heats(40, 90, 68, "°F")] },
    3: { commandClasses: [inOffice("Window"), notifies({ 6: [22, 23] })] },
    4: { commandClasses: [inOffice("Motion"), notifies({ 7: [8] })] },
  },
  thermostats: {
    2: { commandClasses: heats(40, 90, 71, "°F") },
    3: { commandClasses: heats(18, 28, 21.5, "°C") },
    4: { commandClasses: [...heats(8, 28, 21, "°C"), supports(WAKE_UP, 2)], isListening: false },
    5: { commandClasses: heats(8, 28, 22, "°C") },
    6: { commandClasses: heats(8, 28, 20, "°C") },
  },
};

export function fromHex(hex) {
  const [ccId, ccCommand, ...payload] = Buffer.from(hex, "hex");
  return new CommandClass({ nodeId: CONTROLLER, ccId, ccCommand, payload: Buffer.from(payload) });
}

export const send = (node, command) =>
  node.sendToController(createMockZWaveRequestFrame(command, { ackRequested: false }));

const threeBytes = (...numbers) => numbers.map((n) => n.toString(16).padStart(6, "0")).join("");
const answer = (cc) => ({ action: "sendCC", cc, ackRequested: false });

// Takes the place of the stock setpoint handler, which refuses any value above the minimum.
export class Thermostat {
  static of(node) {
    const range = node.getCCCapabilities(SETPOINT)?.setpoints[HEATING];
    return range && new Thermostat(node, range);
  }

  constructor(node, range) {
    this.node = node;
    this.range = range;
    this.scale = range.scale === "°F" ? 1 : 0;
    this.step = this.scale ? 1 : 0.5;
    this.held = range.defaultValue;
    this.commands = [];
    this.unread = false; // a write has come since the setpoint was last asked for
    this.ignores = false;
    this.asleep = !node.capabilities.isListening;
    node.defineBehavior({ handleCC: (_controller, _node, command) => this.handle(command) });
    // A sleeping node's radio is off, so it neither acknowledges a frame nor acts on it.
    const hear = node.onControllerFrame.bind(node);
    node.onControllerFrame = async (frame) => (this.asleep ? undefined : hear(frame));
  }

  toJSON() {
    const { held, commands, unread, asleep, step, scale, range } = this;
    return { held, commands, unread, asleep, step, scale, lowest: range.minValue };
  }

  turn(value) {
    this.held = value;
    send(this.node, this.report());
  }

  wake() {
    this.asleep = false;
    send(this.node, fromHex("8407"));
  }

  report() {
    const { held: value, scale } = this;
    return new ThermostatSetpointCCReport({ nodeId: CONTROLLER, type: HEATING, value, scale });
  }

  handle(command) {
    if (command instanceof ThermostatSetpointCCSet) return this.set(command);
    if (command instanceof ThermostatSetpointCCGet && command.setpointType === HEATING) {
      this.unread = false;
      return answer(this.report());
    }
    if (command instanceof ThermostatModeCCSet) this.commands.push({ mode: command.mode });
    if (command instanceof WakeUpCCIntervalGet) {
      return answer(fromHex(`8406${threeBytes(WAKE_UP_S)}0${CONTROLLER}`));
    }
    if (command instanceof WakeUpCCIntervalCapabilitiesGet) {
      return answer(fromHex(`840a${threeBytes(60, 86400, WAKE_UP_S, 60)}`));
    }
    if (command instanceof WakeUpCCNoMoreInformation) this.asleep = true;
  }

  set({ setpointType, value, scale }) {
    this.commands.push({ setpointType, value, scale });
    this.unread = true;
    const fits = scale === this.scale && this.range.minValue <= value && value <= this.range.maxValue;
    if (fits && setpointType === HEATING && !this.ignores) {
      this.held = Math.round(value / this.step) * this.step;
    }
    return { action: "ok" };
  }
}
