import type { ReactNode } from "react";

interface Props<Key> {
  tabs: { key: Key; label: ReactNode }[];
  current: Key;
  onChange: (key: Key) => void;
}

export function Tabs<Key extends string>({ tabs, current, onChange }: Props<Key>) {
  return (
    <div className="tabs" role="tablist">
      {tabs.map(({ key, label }) => (
        <button
          key={key}
          type="button"
          role="tab"
          aria-selected={key === current}
          onClick={() => onChange(key)}
        >
          {label}
        </button>
      ))}
    </div>
  );
}
