import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { describe, it } from "node:test";
import { crc32 } from "node:zlib";
import { RespletError } from "resplet";
import { codis, jedis, modulo, twemproxy } from "resplet/sharding";

describe("resplet/sharding", () => {
  const lines = readFileSync("router/tests/data/placements.tsv", "utf8").trim().split("\n");
  const rows = lines.filter((line) => !line.startsWith("#")).map((line) => line.split("\t"));
  const servers = ["a:1", "b:1", "c:1"];
  const unnamed = servers.map((address, at) => ({ address, weight: at === 2 ? 2 : 1 }));
  const named = unnamed.map((shard, at) => ({ ...shard, name: ["alpha", "beta", "gamma"][at] }));

  it("agrees with the placements recorded from Jedis and twemproxy", () => {
    const fleets = [
      jedis(unnamed),
      jedis(unnamed, { keyTags: true }),
      jedis(named),
      jedis(named, { before2_10: true }),
      twemproxy(named, { hashTag: "{}" }),
    ];
    const found = rows.map(([key]) => [
      key,
      ...fleets.map((it) => `${it.shard(Buffer.from(key))}`),
    ]);
    assert.deepEqual(found, rows);
    assert.deepEqual(fleets[0].servers, servers);
  });

  it("places by CRC-32", () => {
    const table = Array.from({ length: 1024 }, (_, slot) => slot % 3);
    const fleets = [modulo(servers), codis(servers, table)];
    for (const key of Array.from({ length: 50 }, (_, i) => Buffer.from(`key:${i}`))) {
      const found = fleets.map((fleet) => fleet.shard(key));
      assert.deepEqual(found, [crc32(key) % 3, table[crc32(key) % 1024]]);
    }
  });

  it("refuses what makes no fleet", () => {
    for (const make of [
      () => jedis([]),
      () => jedis([{ address: "a:1", weight: 2 ** 20 }]),
      () => jedis([{ name: "alpha" }]),
      () => twemproxy([{ address: "a:1", weight: 0 }]),
      () => twemproxy(servers, { hashTag: "{" }),
      () => modulo("a:1"),
      () => codis(servers, Array(1024).fill(3)),
    ])
      assert.throws(make, RespletError, `${make}`);
  });
});
