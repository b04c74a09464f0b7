// SPDX-License-Identifier: MIT
// A node program. tests/system/test_runtimes.py describes what it does.
const childProcess = require("child_process");
const dgram = require("dgram");
const fs = require("fs");
const net = require("net");
const { once } = require("events");

async function main(port, peer, peerPort, path, group, address) {
  // The child gets each accepted connection over SCM_RIGHTS.
  const child = childProcess.fork(__filename);
  const server = net.createServer({ pauseOnConnect: true, allowHalfOpen: true });
  server.on("connection", (socket) => child.send("echo", socket));
  await once(server.listen(Number(port)), "listening");

  const udp = dgram.createSocket("udp4");
  udp.on("message", (data, source) => udp.send(data, source.port, source.address));
  await once(udp.bind(Number(port)), "listening");
  udp.addMembership(group, address);

  const client = net.connect({ host: peer, port: Number(peerPort), allowHalfOpen: true });
  client.write(fs.readFileSync(path));
  client.pipe(client);
}

if (process.send) {
  process.on("message", (_, socket) => {
    socket.allowHalfOpen = true;
    socket.pipe(socket);
  });
} else {
  main(...process.argv.slice(2));
}
