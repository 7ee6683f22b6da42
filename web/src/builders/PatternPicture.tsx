import type { CSSProperties } from "react";
import { useForm } from "../forms/context";
import { asText } from "../forms/schema";

export interface Step {
  name?: string;
  where?: string;
  times?: string;
}

const SHORTHANDS: Record<string, string> = { "+": "1,", "*": "0,", "?": "0,1" };
const MOST_DRAWN = 5;

export const toneOf = (index: number) =>
  ({ "--tone": `var(--series-${(index % 6) + 1})` }) as CSSProperties;

/** A bead for each row: filled if it must come, hollow if it may. */
function beadsOf(times: string): string {
  if (times === "never") return "⊘";
  const [least = "", most = least] = (SHORTHANDS[times] ?? times).split(",");
  const needed = Number(least) || 0;
  const optional = most === "" ? 1 : Math.max(0, Number(most) - needed || 0);
  if (needed + optional > MOST_DRAWN)
    return `● ×${least}${most === least ? "" : most ? `–${most}` : "+"}`;
  return "●".repeat(needed) + "○".repeat(optional) + (most === "" ? "…" : "");
}

export function PatternPicture({ steps }: { steps: Step[] }) {
  const { within } = useForm().settings;
  return (
    <figure className="picture pattern-picture" aria-label="The pattern">
      <ol className="plain">
        {steps.map(({ name, times }, index) => (
          <li key={index} style={toneOf(index)}>
            <span>{beadsOf(asText(times ?? "1"))}</span>
            <small>
              {times === "never" && "no "}
              {asText(name)}
            </small>
          </li>
        ))}
      </ol>
      {Boolean(within) && <figcaption>within {asText(within)}</figcaption>}
    </figure>
  );
}
