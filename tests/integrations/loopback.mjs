// server-everything listens on every interface and cannot say which port it was given.
import { Server } from "node:net";

const listen = Server.prototype.listen;
Server.prototype.listen = function (port) {
  return listen.call(this, Number(port), "127.0.0.1", () => console.log(`port ${this.address().port}`));
};
