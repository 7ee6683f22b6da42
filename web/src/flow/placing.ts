/** Where nodes go when nobody has dragged them there. */

import { type Catalogue, typeNamed } from "./catalogue";
import { layOut } from "./layout";
import { type Flow, type Point, sourceOf, wiresOf } from "./model";

export const NODE_WIDTH = 184;
export const STEP = { x: 288, y: 152 };
export const FITTING = { maxZoom: 1, padding: "32px" } as const;

function heightOf(flow: Flow, catalogue: Catalogue, name: string) {
  const { inputs, outputs } = typeNamed(catalogue, flow.nodes[name]?.type ?? "");
  const ports = Math.max(inputs.length, outputs.length);
  return STEP.y + (ports > 1 ? ports * 16 + 16 : 0);
}

export function tidyPlaces(flow: Flow, catalogue: Catalogue): Record<string, Point> {
  const links = wiresOf(flow).map(({ from, to }) => ({ source: sourceOf(from), target: to }));
  return layOut(Object.keys(flow.nodes), links, STEP.x, (name) => heightOf(flow, catalogue, name));
}

/** The first place at or under `wanted` that no node covers. */
export function freePlace(flow: Flow, catalogue: Catalogue, wanted: Point): Point {
  const below = Object.entries(flow.positions)
    .filter(([, { x }]) => Math.abs(x - wanted.x) < NODE_WIDTH)
    .sort(([, a], [, b]) => a.y - b.y);
  let y = wanted.y;
  for (const [name, other] of below) {
    if (y + STEP.y > other.y) y = Math.max(y, other.y + heightOf(flow, catalogue, name));
  }
  return { x: wanted.x, y };
}

/** A file written by hand may leave out positions. */
export function withAllPlaced(flow: Flow, catalogue: Catalogue): Flow {
  const unplaced = Object.keys(flow.nodes).filter((name) => !flow.positions[name]);
  if (unplaced.length === 0) return flow;
  const tidy = tidyPlaces(flow, catalogue);
  const placed = { ...flow, positions: { ...flow.positions } };
  for (const name of unplaced)
    placed.positions[name] = freePlace(placed, catalogue, tidy[name] as Point);
  return placed;
}
