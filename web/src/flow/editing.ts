import { createContext, use } from "react";
import type { Flow } from "./model";
import type { Drawing } from "./wiring";

/** What the canvas, the palette and the forms share. */
export interface Editing extends Drawing {
  path: string;
  /** Nodes by their names, and wires by their ids. */
  selected: string[];
  select: (ids: string[] | ((before: string[]) => string[])) => void;
  change: (flow: Flow, gesture?: string) => void;
  /** Every name in the project, since they share one namespace. */
  takenNames: () => string[];
}

export const EditingContext = createContext<Editing | undefined>(undefined);

export const useEditing = () => use(EditingContext) as Editing;

/** The node that is selected, if it is the only one. */
export function soleNode({ flow, selected }: Editing): string | undefined {
  const nodes = selected.filter((id) => Object.hasOwn(flow.nodes, id));
  return nodes.length === 1 ? nodes[0] : undefined;
}
