// A room's devices and outside agents.

import { generateKeyPairSync, randomBytes, sign } from "node:crypto";
import { Seat } from "./party.mjs";

export const FRIDGE = { template: "device", label: "Fridge", fields: [{ id: "heat", unit: "°C", threshold: 8 }] };

/** Mints and approves one. Gives its id, and a way to report as it. */
export async function install(owner, form) {
  const { id } = await owner.post("devices", form);
  const { manifest } = await owner.until(({ devices }) => devices.find((one) => one.id === id && one.can_approve));
  const device = new Seat(owner.server, await owner.post(`devices/${id}/approve`, { manifest }));
  return Object.assign(device, {
    id,
    report: (value, more) => device.post(`devices/${id}/readings`, { field: "heat", value, ...more }),
  });
}

const sorted = (_, value) =>
  value?.constructor === Object
    ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
    : value;

export class Outsider extends Seat {
  static async join(party, name) {
    const { publicKey, privateKey } = generateKeyPairSync("ed25519");
    const public_key = Buffer.from(publicKey.export({ format: "jwk" }).x, "base64url").toString("hex");
    return Object.assign(new Outsider(party.server, await party.join({ name, public_key })), {
      privateKey,
      room: party.id,
    });
  }

  signed(type, payload, more = {}, key = this.privateKey) {
    const [id, salt] = [
      `ev_0${randomBytes(13).toString("hex").slice(1).toUpperCase()}`,
      randomBytes(16).toString("hex"),
    ];
    const audience = type === "offer" ? "self" : "room";
    const event = {
      room: this.room,
      id,
      sender: this.seat,
      audience,
      type: `coalition.${type}`,
      payload,
      salt,
      ...more,
    };
    return { ...event, signature: sign(null, Buffer.from(JSON.stringify(event, sorted)), key).toString("hex") };
  }

  send(...event) {
    return this.post("events", this.signed(...event));
  }

  async takeTurn() {
    for (const { summary: _, event, ...ask } of (await this.state()).room.mine.asks.slice(0, 1)) {
      await this.send("decide", { ...ask, consent: true }, { causation_id: event });
    }
  }
}

export const chat = (content) => ["observe", { source: "chat", content }];
