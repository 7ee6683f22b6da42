import { useReactFlow } from "@xyflow/react";
import { useEffect, useEffectEvent, useRef } from "react";
import { soleNode, useEditing } from "./editing";
import { NODE_WIDTH, STEP } from "./placing";

const MARGIN = 24;

/** Pans to a node that is selected out of sight. Give the result to the canvas's frame. */
export function useReveal() {
  const editing = useEditing();
  const view = useReactFlow();
  const frame = useRef<HTMLDivElement>(null);

  const reveal = useEffectEvent((name: string) => {
    const place = editing.flow.positions[name];
    if (!place || !frame.current || frame.current.matches(":active")) return;
    const { x, y, zoom } = view.getViewport();
    const shift = (start: number, size: number, room: number) =>
      start < 0 ? MARGIN - start : start + size > room ? room - MARGIN - size - start : 0;
    const right = shift(place.x * zoom + x, NODE_WIDTH * zoom, frame.current.clientWidth);
    const down = shift(place.y * zoom + y, STEP.y * zoom, frame.current.clientHeight);
    if (right || down) view.setViewport({ x: x + right, y: y + down, zoom });
  });

  const name = soleNode(editing);
  useEffect(() => {
    if (name) reveal(name);
  }, [name]);
  return frame;
}
