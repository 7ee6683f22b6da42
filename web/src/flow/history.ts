/** Undo and redo for each flow. */

import { edit } from "../project/documents";
import type { Flow } from "./model";

interface History {
  past: Flow[];
  present: Flow;
  future: Flow[];
  last?: { gesture: string; at: number };
}

const DEPTH = 200;
const ONE_GESTURE = 1500;
const histories = new Map<string, History>();

/** A flow that came from elsewhere starts afresh: undo must not take back another's work. */
export function historyOf(path: string, flow: Flow): History {
  const known = histories.get(path);
  return known?.present === flow ? known : { past: [], present: flow, future: [] };
}

function show(path: string, history: History) {
  histories.set(path, history);
  edit(path, history.present);
}

/** Edits that name the same `gesture` in quick succession, as typing does, are undone as one. */
export function record(path: string, before: Flow, after: Flow, gesture?: string) {
  const { past, last } = historyOf(path, before);
  const at = performance.now();
  const continues = last !== undefined && last.gesture === gesture && at - last.at < ONE_GESTURE;
  show(path, {
    past: continues ? past : [...past.slice(1 - DEPTH), before],
    present: after,
    future: [],
    last: gesture ? { gesture, at } : undefined,
  });
}

export function undo(path: string, flow: Flow) {
  const { past, future } = historyOf(path, flow);
  const present = past.at(-1);
  if (present) show(path, { past: past.slice(0, -1), present, future: [flow, ...future] });
}

export function redo(path: string, flow: Flow) {
  const {
    past,
    future: [present, ...future],
  } = historyOf(path, flow);
  if (present) show(path, { past: [...past, flow], present, future });
}
