/** Controls for lists, and for tables of names and values. */

import { Plus, X } from "lucide-react";
import type { ReactNode } from "react";
import { isObject } from "../flow/model";
import { Button, IconButton } from "../ui/Button";
import { Control, hasParts } from "./Control";
import { FieldMistakes } from "./FieldMistakes";
import { Suggesting } from "./plain";
import { asList, type ControlProps, type Path, withEntry } from "./schema";
import { useTyped } from "./useTyped";

interface RepeatedProps<Item> {
  label: string;
  items: Item[];
  blank: Item;
  onChange: (items: Item[]) => void;
  /** Where the items' mistakes are. */
  path?: Path;
  children: (item: Item, replace: (item: Item) => void, index: number) => ReactNode;
}

export function Repeated<Item>({
  label,
  items,
  blank,
  onChange,
  path,
  children,
}: RepeatedProps<Item>) {
  return (
    <div className="stack tight repeated">
      {items.map((item, index) => (
        <div key={index}>
          <div className="item">
            {children(item, (changed) => onChange(items.with(index, changed)), index)}
            <IconButton
              icon={X}
              label={`Remove ${index + 1} of ${label}`}
              onClick={() => onChange(items.toSpliced(index, 1))}
            />
          </div>
          {path && <FieldMistakes path={[...path, index]} />}
        </div>
      ))}
      <Button
        look="quiet"
        icon={Plus}
        aria-label={`Add to ${label}`}
        onClick={() => onChange([...items, blank])}
      >
        Add
      </Button>
    </div>
  );
}

export function ListInput({
  schema: { items: item = {} },
  label,
  path,
  value,
  onChange,
}: ControlProps) {
  const parts = Object.entries(item.properties ?? {});
  return (
    <Repeated<unknown>
      label={label}
      path={path}
      items={asList(value)}
      blank={parts.length ? {} : ""}
      onChange={onChange}
    >
      {(given, replace, index) => {
        if (!parts.length)
          return (
            <Control
              schema={item}
              label={`${label} ${index + 1}`}
              path={[...path, index]}
              value={given}
              onChange={(changed) => replace(changed ?? "")}
            />
          );
        const row = isObject(given) ? given : {};
        return parts.map(([key, part], place) => (
          <div
            key={key}
            className={`part ${parts.length > 2 && place > 1 ? "whole" : ""}`}
            data-widget={part["x-widget"]}
          >
            {index === 0 && part.type !== "boolean" && (
              <span className="muted small">{part.title ?? key}</span>
            )}
            <Control
              schema={part}
              label={`${part.title ?? key} ${index + 1}`}
              path={[...path, index, key]}
              value={row[key]}
              onChange={(changed) => replace(withEntry(row, key, changed))}
            />
          </div>
        ));
      }}
    </Repeated>
  );
}

type Pair = [string, unknown];

const readPairs = (value: unknown): Pair[] => (isObject(value) ? Object.entries(value) : []);

function writePairs(pairs: Pair[]) {
  const named = pairs.filter(([name]) => name).map(([name, value]) => [name, value ?? ""]);
  return named.length ? Object.fromEntries(named) : undefined;
}

export function PairsInput({ schema, label, path, value, onChange }: ControlProps) {
  const [pairs, setPairs] = useTyped(value, onChange, readPairs, writePairs);
  const each = typeof schema.additionalProperties === "object" ? schema.additionalProperties : {};
  return (
    <Repeated<Pair> label={label} items={pairs} blank={["", ""]} onChange={setPairs}>
      {([name, given], replace, index) => (
        <>
          <div className="part">
            <Suggesting
              aria-label={`Name ${index + 1}`}
              placeholder="name"
              value={name}
              onText={(text) => replace([text, given])}
            />
          </div>
          <div className={`part ${hasParts(each) ? "whole" : ""}`} data-widget="expression">
            <Control
              schema={each}
              label={`Value ${index + 1}`}
              path={[...path, name]}
              value={given}
              onChange={(changed) => replace([name, changed])}
            />
          </div>
        </>
      )}
    </Repeated>
  );
}
