// Answers each line of standard input, ["verb", ...arguments], with a line of JSON.
const readline = require("node:readline");

console.log = console.warn = console.error;

module.exports = async function serve(verbs) {
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const [verb, ...values] = JSON.parse(line);
    process.stdout.write(`${JSON.stringify((await verbs[verb](...values)) ?? null)}\n`);
  }
  process.exit();
};
