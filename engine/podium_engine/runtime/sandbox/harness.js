// Runs one script. Returns its result as JSON, or "!" and then [stage, message, stack] as JSON.
(source, input, bigIntegers, adapt) => {
  const { parse, stringify, rawJSON } = JSON;
  const { isFinite, isInteger, isSafeInteger } = Number;
  // From a rounded input integer to its digits, or to null if several round to the same number.
  const digits = new Map();

  const revive = (_, value, { source: text }) => {
    if (typeof value !== "number" || isSafeInteger(value) || !/^-?\d+$/.test(text)) return value;
    if (bigIntegers === "bigint") return BigInt(text);
    digits.set(value, digits.has(value) && digits.get(value) !== text ? null : text);
    return value;
  };

  const replace = (_, value) => {
    switch (typeof value) {
      case "number":
        if (isSafeInteger(value)) return value;
        if (!isFinite(value)) return `${value}`;
        if (digits.get(value)) return rawJSON(digits.get(value));
        return isInteger(value) && Math.abs(value) < 2 ** 63 ? rawJSON(`${BigInt(value)}`) : value;
      case "object":
        if (value instanceof Map) return Object.fromEntries(value);
        return value instanceof Set ? [...value] : value;
      case "function":
        return {};
      case "undefined":
      case "symbol":
        return null;
      default:
        return value;
    }
  };

  let stage = "script";
  try {
    const ignore = () => {};
    globalThis.console = { log: ignore, info: ignore, warn: ignore, error: ignore, debug: ignore };
    BigInt.prototype.toJSON = function () { return rawJSON(`${this}`); };
    globalThis.$ = bigIntegers === "absent" ? parse(input) : parse(input, revive);
    adapt?.($);
    const value = (0, eval)(parse(source));
    stage = "result";
    return stringify(value, replace);
  } catch (error) {
    globalThis.$ = null;
    const text = (value) => String(value).slice(0, 1500).toWellFormed();
    return "!" + stringify([stage, text(error), text(error?.stack)]);
  }
}
