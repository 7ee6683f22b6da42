import type { Flow, FlowNode } from "./model";

const isBlank = (value: unknown) =>
  value == null ||
  value === "" ||
  (typeof value === "object" && Object.values(value).every(isBlank));

/** The same text for what the server would write the same, whatever its order and its blanks. */
const fingerprint = (value: unknown) =>
  JSON.stringify(value, (_, part) =>
    typeof part === "object" && part !== null && !Array.isArray(part)
      ? Object.fromEntries(
          Object.entries(part)
            .filter(([, each]) => !isBlank(each))
            .sort(([a], [b]) => (a < b ? -1 : 1)),
        )
      : part,
  );

function mergeByKey<Value>(
  base: Record<string, Value>,
  mine: Record<string, Value>,
  theirs: Record<string, Value>,
) {
  const merged: Record<string, Value> = {};
  let clashes = false;
  for (const key of Object.keys({ ...theirs, ...mine })) {
    const [before, ours, others] = [base, mine, theirs].map((each) => fingerprint(each[key]));
    clashes ||= ours !== before && others !== before && ours !== others;
    const value = ours === before ? theirs[key] : mine[key];
    if (value !== undefined) merged[key] = value;
  }
  return { merged, clashes };
}

/** Both people's changes, unless they changed one node or the note. Where both moved a node, mine wins. */
export function mergeFlows(base: Flow, mine: Flow, theirs: Flow): Flow | undefined {
  const nodes = mergeByKey<FlowNode>(base.nodes, mine.nodes, theirs.nodes);
  const notes = mergeByKey({ note: base.note }, { note: mine.note }, { note: theirs.note });
  if (nodes.clashes || notes.clashes) return undefined;
  const positions = mergeByKey(base.positions, mine.positions, theirs.positions).merged;
  return { ...theirs, nodes: nodes.merged, positions, note: notes.merged.note };
}
