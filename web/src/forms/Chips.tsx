import { X } from "lucide-react";

interface Props {
  label: string;
  invitation: string;
  chosen: string[];
  options: string[];
  onChange: (chosen: string[]) => void;
}

/** Several of some names, in the order in which they were chosen. */
export function Chips({ label, invitation, chosen, options, onChange }: Props) {
  const left = options.filter((option) => !chosen.includes(option));
  return (
    <div className="chips row wrap grow">
      {chosen.map((name) => (
        <button
          key={name}
          type="button"
          className="badge"
          data-tone="accent"
          aria-label={`Remove ${name}`}
          onClick={() => onChange(chosen.filter((each) => each !== name))}
        >
          <span className="clipped">{name}</span>
          <X />
        </button>
      ))}
      <select
        aria-label={label}
        value=""
        onChange={(event) => onChange([...chosen, event.target.value])}
      >
        <option value="" disabled>
          {left.length || !chosen.length ? invitation : ""}
        </option>
        {left.map((option) => (
          <option key={option}>{option}</option>
        ))}
      </select>
    </div>
  );
}
