import { useReactFlow } from "@xyflow/react";
import { useEffect, useEffectEvent } from "react";
import { useEditing } from "./editing";
import { excerpt, paste, remove } from "./edits";
import { redo, undo } from "./history";
import { type Flow, parseFlow } from "./model";
import { FITTING, freePlace, withAllPlaced } from "./placing";

export const SHORTCUTS = [
  ["/", "Search the palette. Enter adds the node, wired after the selected one."],
  ["Tab, Enter", "Go from node to node, and select one."],
  ["E", "Edit the selected node's settings and wires. Escape comes back."],
  ["Arrows", "Move the selected nodes."],
  ["Delete", "Remove the selected nodes and wires."],
  ["Ctrl Z, Ctrl Shift Z", "Undo and redo."],
  ["Ctrl C, X, V", "Copy, cut and paste, also between flows."],
  ["Ctrl D", "Duplicate."],
  ["Ctrl A", "Select all. Shift and a drag selects some."],
  ["F", "Show the whole flow."],
] as const;

const focus = (selector: string) => document.querySelector<HTMLElement>(selector)?.focus();

const isForText = ({ target }: Event) =>
  target instanceof Element &&
  target.closest("input, textarea, select, [contenteditable], dialog") !== null;

export function useShortcuts(written: Flow, showHelp: () => void) {
  const { path, flow, catalogue, selected, select, change, takenNames } = useEditing();
  const view = useReactFlow();
  const removeSelected = () => selected.length > 0 && change(remove(flow, selected));

  function insert(part: Flow) {
    const placed = withAllPlaced(part, catalogue);
    const [corner] = Object.values(placed.positions).sort((a, b) => a.x - b.x);
    if (!corner) return;
    const pasted = paste(flow, placed, freePlace(flow, catalogue, corner), takenNames());
    change(pasted.flow);
    select(pasted.names);
  }

  const commands: Record<string, () => void> = {
    "/": () => focus(".palette input"),
    "?": showHelp,
    e: () => focus(".inspector input"),
    f: () => view.fitView(FITTING),
    delete: removeSelected,
    backspace: removeSelected,
    escape: () => select([]),
    "ctrl a": () => select(Object.keys(flow.nodes)),
    "ctrl d": () => insert(excerpt(flow, selected)),
    "ctrl y": () => redo(path, written),
    "ctrl z": () => undo(path, written),
    "ctrl shift z": () => redo(path, written),
  };

  const onKey = useEffectEvent((event: KeyboardEvent) => {
    if (event.defaultPrevented || event.altKey) return;
    const onList = event.target instanceof HTMLSelectElement && !event.target.closest("dialog");
    if (isForText(event) && !(onList && (event.ctrlKey || event.metaKey))) {
      if (event.key === "Escape" && !document.querySelector("dialog"))
        focus(".react-flow__node.selected");
      return;
    }
    const held = event.ctrlKey || event.metaKey ? `ctrl ${event.shiftKey ? "shift " : ""}` : "";
    const command = commands[held + event.key.toLowerCase()];
    if (command) event.preventDefault();
    command?.();
  });

  const onClipboard = useEffectEvent((event: ClipboardEvent) => {
    if (isForText(event)) return;
    if (event.type === "paste") {
      const part = parseFlow(event.clipboardData?.getData("text/plain") ?? "");
      if (part) insert(part);
    } else if (selected.length > 0 && !getSelection()?.toString()) {
      event.preventDefault();
      event.clipboardData?.setData("text/plain", JSON.stringify(excerpt(flow, selected), null, 2));
      if (event.type === "cut") removeSelected();
    }
  });

  useEffect(() => {
    const listening = new AbortController();
    document.addEventListener("keydown", onKey, listening);
    for (const type of ["copy", "cut", "paste"] as const)
      document.addEventListener(type, onClipboard, listening);
    return () => listening.abort();
  }, []);
}
