// Loaded with `node --import`. The programs in this folder listen on every interface and have no setting for it, so this
// binds them to loopback. It also prints each port, since `everything` names only the one that it asked for.

import { Server } from "node:net";

// Given a host, `listen` would bind a tick later, and the conformance suite reads its port at once.
const bind = Server.prototype._listen2;

Server.prototype._listen2 = function (_address, port, _family, ...rest) {
  bind.call(this, "127.0.0.1", port, 4, ...rest);
  console.error(`Bound to loopback port ${this.address().port}`);
};
