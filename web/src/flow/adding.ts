import type { NodeType } from "./catalogue";
import type { Editing } from "./editing";
import { addNode, freeName, remove } from "./edits";
import { type Point, type Wire, wireId } from "./model";
import { firstWire, outputsOf, withWire } from "./wiring";

interface Joining {
  /** Wire it to the first of these that it takes. */
  after?: string[];
  /** Put it in the middle of this wire, if it fits both ends. */
  within?: Wire;
}

/** Adds a node and selects it. */
export function add(editing: Editing, type: NodeType, at: Point, { after = [], within }: Joining) {
  const name = freeName(type.type, editing.takenNames());
  const drawing = { ...editing, flow: addNode(editing.flow, name, type.type, at) };
  const into = firstWire(drawing, within ? [within.from] : after, name);
  if (into) drawing.flow = withWire(drawing, into);
  if (into && within) {
    const cut = { ...drawing, flow: remove(drawing.flow, [wireId(within)]) };
    const onward = firstWire(cut, outputsOf(cut, name), within.to);
    if (onward) drawing.flow = withWire(cut, { ...onward, port: within.port });
  }
  editing.change(drawing.flow);
  editing.select([name]);
}
