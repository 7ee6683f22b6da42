import { Search } from "lucide-react";
import { type KeyboardEvent, useState } from "react";
import { type Catalogue, groupsOf, type NodeType, search } from "./catalogue";
import { iconOf } from "./icons";

export const DRAGGED_TYPE = "application/x-tidegate-node";

interface Props {
  catalogue: Catalogue;
  onChoose: (type: NodeType) => void;
}

/** The kinds of node in their groups, or those that a search finds. */
export function NodeSearch({ catalogue, onChoose }: Props) {
  const [text, setText] = useState("");
  const [active, setActive] = useState(0);
  const found = text.trim() ? search(catalogue, text) : undefined;

  function find(typed: string) {
    setText(typed);
    setActive(0);
  }

  function choose(type: NodeType) {
    find("");
    onChoose(type);
  }

  function onKeyDown(event: KeyboardEvent<HTMLInputElement>) {
    if (event.key === "Escape") find("");
    if (!found?.[active] || !["ArrowDown", "ArrowUp", "Enter"].includes(event.key)) return;
    event.preventDefault();
    if (event.key === "Enter") {
      event.currentTarget.blur();
      choose(found[active]);
    } else setActive((active + (event.key === "ArrowUp" ? found.length - 1 : 1)) % found.length);
  }

  const entry = (type: NodeType) => {
    const Icon = iconOf(type);
    return (
      <button
        key={type.type}
        type="button"
        className={type === found?.[active] ? "active" : undefined}
        title={type.help}
        aria-label={type.title}
        draggable
        onDragStart={({ dataTransfer }) => dataTransfer.setData(DRAGGED_TYPE, type.type)}
        onDragEnd={() => find("")}
        onClick={() => choose(type)}
      >
        <Icon />
        <span className="grow">
          {type.title}
          {found && <small className="muted">{type.help.replaceAll("`", "")}</small>}
        </span>
      </button>
    );
  };

  return (
    <>
      <label className="node-search">
        <Search />
        <input
          data-autofocus
          value={text}
          placeholder="Search nodes"
          aria-label="Search nodes"
          onChange={(event) => find(event.target.value)}
          onKeyDown={onKeyDown}
        />
      </label>
      <div className="node-types">
        {found?.length === 0 && <p className="muted small">No node has those words.</p>}
        {found?.map(entry) ??
          groupsOf(catalogue).map(({ title, members }, index) => (
            <details key={title} open={index === 0}>
              <summary className="caption">{title}</summary>
              {members.map(entry)}
            </details>
          ))}
      </div>
    </>
  );
}
