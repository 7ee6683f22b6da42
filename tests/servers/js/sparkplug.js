// Sparkplug B payloads, by Eclipse Tahu's encoder.
const codec = require("sparkplug-payload").get("spBv1.0");

require("./lines")({
  encode: (payloads) => payloads.map((each) => Buffer.from(codec.encodePayload(each)).toString("hex")),
  decode: (hex) => codec.decodePayload(Buffer.from(hex, "hex")),
});
