// Connects with MQTT.js or stomp.js, and sends each message on one topic on to another.
//
//   node client.js SETTINGS
//
// SETTINGS is JSON. It prints "subscribed", and "heartbeat" for each that the gateway sends. It runs
// until it is killed, or exits with 1 and the reason once it is refused or disconnected.

import { readFileSync } from "node:fs";
import { Client } from "@stomp/stompjs";
import mqtt from "mqtt";
import WebSocket from "ws";

/**
 * @typedef {object} Settings
 * @property {"mqtt4" | "mqtt5" | "stomp"} library
 * @property {string} url
 * @property {string} from
 * @property {string} to
 * @property {string} [user]
 * @property {string} [password]
 * @property {string} [ca] A path, as are cert and key.
 * @property {string} [cert]
 * @property {string} [key]
 */

/** @type {Settings} */
const settings = JSON.parse(process.argv[2]);

/** @param {string | undefined} path */
const read = (path) => (path ? readFileSync(path) : undefined);
const tls = { ca: read(settings.ca), cert: read(settings.cert), key: read(settings.key) };

/** @param {string} reason */
function fail(reason) {
  console.log("failed:", reason);
  process.exit(1);
}

/** @param {4 | 5} protocolVersion */
function relayMQTT(protocolVersion) {
  const client = mqtt.connect(settings.url, {
    ...tls,
    protocolVersion,
    username: settings.user,
    password: settings.password,
    keepalive: 2,
    reconnectPeriod: 0,
  });
  client.on("error", (error) => fail(error.message));
  client.on("close", () => fail("closed"));
  client.on("packetreceive", (packet) => packet.cmd === "pingresp" && console.log("heartbeat"));
  client.on("message", (_, body) => client.publish(settings.to, body, { qos: 1 }));
  client.on("connect", async () => {
    await client.subscribeAsync(settings.from, { qos: 1 });
    console.log("subscribed");
  });
}

function relaySTOMP() {
  const client = new Client({
    webSocketFactory: () => new WebSocket(settings.url, ["v12.stomp", "v11.stomp", "v10.stomp"], tls),
    connectHeaders: settings.user ? { login: settings.user, passcode: settings.password ?? "" } : {},
    heartbeatIncoming: 2000,
    heartbeatOutgoing: 2000,
    reconnectDelay: 0,
    splitLargeFrames: true, // a long text frame then spans many WebSocket messages
    onHeartbeatReceived: () => console.log("heartbeat"),
    onStompError: (frame) => fail(frame.headers.message),
    onWebSocketError: (event) => fail(event.message),
    onWebSocketClose: () => fail("closed"),
    onConnect: () => {
      client.watchForReceipt("s", () => console.log("subscribed"));
      client.subscribe(`/topic/${settings.from}`, relay, { ack: "client-individual", receipt: "s" });
    },
  });

  /** @param {import("@stomp/stompjs").IMessage} message */
  function relay(message) {
    const isText = Buffer.from(message.body).equals(message.binaryBody) && !message.body.includes("\0");
    const body = isText ? { body: message.body } : { binaryBody: message.binaryBody };
    client.publish({ destination: `/topic/${settings.to}`, headers: { persistent: "true" }, ...body });
    message.ack();
  }
  client.activate();
}

if (settings.library === "stomp") {
  relaySTOMP();
} else {
  relayMQTT(settings.library === "mqtt5" ? 5 : 4);
}
