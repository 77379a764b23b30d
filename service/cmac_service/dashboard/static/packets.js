// Reads what packets.py writes.

/** The packet's JSON, with each table under its name as a list of rows. */
export function unpack(buffer) {
  let end = 4 + new DataView(buffer).getUint32(0, true);
  const packet = JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, 4, end - 4)));
  for (const [name, size, rows, columns] of packet.tables) {
    const start = end;
    end += size * rows * columns;
    const numbers = new (size === 4 ? Float32Array : Float64Array)(buffer.slice(start, end));
    packet[name] = Array.from({ length: rows }, (_, row) => numbers.subarray(row * columns, (row + 1) * columns));
  }
  return packet;
}
