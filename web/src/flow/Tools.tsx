import { useReactFlow } from "@xyflow/react";
import { Keyboard, Maximize, Redo2, Undo2, WandSparkles, ZoomIn, ZoomOut } from "lucide-react";
import { useState } from "react";
import { IconButton } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { useEditing } from "./editing";
import { move } from "./edits";
import { historyOf, redo, undo } from "./history";
import type { Flow } from "./model";
import { FITTING, tidyPlaces } from "./placing";
import { SHORTCUTS, useShortcuts } from "./shortcuts";

/** `written` is the flow before any node was given a place, as its history knows it. */
export function Tools({ written }: { written: Flow }) {
  const { path, flow, catalogue, change } = useEditing();
  const view = useReactFlow();
  const [helping, setHelping] = useState(false);
  const { past, future } = historyOf(path, written);
  useShortcuts(written, () => setHelping(true));

  function tidy() {
    change(move(flow, tidyPlaces(flow, catalogue)));
    view.fitView(FITTING);
  }

  return (
    <>
      <IconButton
        icon={Undo2}
        label="Undo"
        disabled={!past.length}
        onClick={() => undo(path, written)}
      />
      <IconButton
        icon={Redo2}
        label="Redo"
        disabled={!future.length}
        onClick={() => redo(path, written)}
      />
      <hr />
      <IconButton icon={ZoomOut} label="Zoom out" onClick={() => view.zoomOut()} />
      <IconButton icon={ZoomIn} label="Zoom in" onClick={() => view.zoomIn()} />
      <IconButton
        icon={Maximize}
        label="Show the whole flow"
        onClick={() => view.fitView(FITTING)}
      />
      <IconButton icon={WandSparkles} label="Tidy up" onClick={tidy} />
      <hr />
      <IconButton icon={Keyboard} label="Keyboard" onClick={() => setHelping(true)} />
      {helping && (
        <Dialog title="Keyboard" onClose={() => setHelping(false)}>
          <dl className="shortcuts">
            {SHORTCUTS.map(([keys, meaning]) => (
              <div key={keys}>
                <dt>
                  <kbd>{keys}</kbd>
                </dt>
                <dd>{meaning}</dd>
              </div>
            ))}
          </dl>
        </Dialog>
      )}
    </>
  );
}
