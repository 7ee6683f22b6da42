import { useReactFlow } from "@xyflow/react";
import { useEffect, useEffectEvent, useRef } from "react";
import { soleNode, useEditing } from "./editing";
import { NODE_WIDTH, STEP } from "./placing";

const MARGIN = 24;

/** How far to move something so that it is within the room. */
const shiftInto = (start: number, size: number, room: number) =>
  start < 0 ? MARGIN - start : start + size > room ? room - MARGIN - size - start : 0;

/** Keeps the selected node in the frame, also as the drawer takes room from it. */
export function useReveal() {
  const editing = useEditing();
  const view = useReactFlow();
  const frame = useRef<HTMLDivElement>(null);
  const name = soleNode(editing);

  const pan = useEffectEvent((element: HTMLElement, down: number) => {
    const before = view.getViewport();
    const { zoom } = before;
    let [x, y] = [before.x, before.y + down];
    const place = name && editing.flow.positions[name];
    if (place && !element.matches(":active")) {
      x += shiftInto(place.x * zoom + x, NODE_WIDTH * zoom, element.clientWidth);
      y += shiftInto(place.y * zoom + y, STEP.y * zoom, element.clientHeight);
    }
    if (x !== before.x || y !== before.y) view.setViewport({ x, y, zoom });
  });

  useEffect(() => {
    if (name) pan(frame.current as HTMLElement, 0);
  }, [name]);

  useEffect(() => {
    const element = frame.current as HTMLElement;
    let height = element.clientHeight;
    const observer = new ResizeObserver(() => {
      if (element.clientHeight !== height) pan(element, (element.clientHeight - height) / 2);
      height = element.clientHeight;
    });
    observer.observe(element);
    return () => observer.disconnect();
  }, []);

  return frame;
}
