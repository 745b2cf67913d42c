// Follows the code under test, and prints the result of each example as a literal.
;(async () => {
  const plain = (_, value) => typeof value === "bigint" ? Number(value) : value instanceof Set ? [...value]
    : value instanceof Map ? Object.fromEntries(value) : Number.isNaN(value) ? "NaN" : value;
  for (const call of [/* the calls */]) console.log("\n#result#", JSON.stringify(await call(), plain) ?? "undefined");
})();
