// Follows the code under test, and prints the result of each example as a literal.
;(async () => {
  const show = (value) => {
    if (typeof value === "string") return JSON.stringify(value);
    if (typeof value !== "object" || !value) return String(value).replace(/\n/g, " ");
    if (value.toJSON) return JSON.stringify(value);
    if (value instanceof Set) return `{${[...value].map(show)}}`;
    if (!(value instanceof Map) && value[Symbol.iterator]) return `[${[...value].map(show)}]`;
    const pairs = value instanceof Map ? [...value] : Object.entries(value).filter((pair) => pair[1] !== undefined);
    return `{${pairs.map((pair) => `${show(pair[0])}:${show(pair[1])}`)}}`;
  };
  for (const call of [/* the calls */]) console.log("\n#result#", show(await call()));
})();
