// Prints every definition of the zigbee-herdsman-converters in the folder given, as JSON.
const folder = `${process.argv[2]}/node_modules/zigbee-herdsman-converters`;
const converters = require(folder);
const definitions = require(`${folder}/dist/devices/index.js`).default;

const ignore = () => {};
converters.setLogger({ debug: ignore, info: ignore, warning: ignore, error: ignore });

// What the product's own converters publish when the radio says "detected or open", or the opposite.
async function sensed(definition, bit) {
  const frames = [
    ["ssIasZone", "commandStatusChangeNotification", { zonestatus: 3 * bit }],
    ["msOccupancySensing", "attributeReport", { occupancy: bit }],
  ];
  const device = { ieeeAddr: `0x${definition.model}${bit}`, meta: {}, endpoints: [] };
  const endpoint = { ID: 1, deviceIeeeAddress: device.ieeeAddr, getDevice: () => device };
  const state = {};
  for (const [cluster, type, data] of frames) {
    for (const converter of definition.fromZigbee) {
      if (converter.cluster !== cluster || !converter.type.includes(type)) continue;
      const message = { cluster, type, data, device, endpoint, meta: {} };
      try {
        Object.assign(state, await converter.convert(definition, message, ignore, {}, { state: {}, device }));
      } catch {
        // It needs more of a radio than this. Its state is then made from its exposes.
      }
    }
  }
  return state;
}

async function main() {
  const listed = [];
  for (const definition of definitions.map(converters.prepareDefinition)) {
    const { model, vendor, description, exposes, toZigbee } = definition;
    listed.push({
      definition: {
        model,
        vendor,
        description,
        exposes: typeof exposes === "function" ? exposes({ isDummyDevice: true }, {}) : exposes,
      },
      sensed: [await sensed(definition, 0), await sensed(definition, 1)],
      // A converter with no keys takes any.
      writes: toZigbee.every((each) => each.key) ? toZigbee.flatMap((each) => each.key) : null,
    });
  }
  process.stdout.write(JSON.stringify(listed), () => process.exit(0));
}

main();
