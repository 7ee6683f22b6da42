import { useState } from "react";
import { useRefusal } from "../api/useAction";
import { EMPTY_FLOW } from "../flow/model";
import { go } from "../shell/route";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Field } from "../ui/Field";
import { Failure } from "../ui/Mistakes";
import { createFile, useFiles } from "./files";
import { FILE_ICONS } from "./kinds";

const KINDS = [
  {
    kind: "flow",
    title: "Flow",
    about: "Nodes and wires. It needs no code.",
    ending: ".flow.json",
    content: EMPTY_FLOW,
  },
  {
    kind: "sql",
    title: "SQL",
    about: "Streams, windows, joins and patterns as queries.",
    ending: ".sql",
    content: "",
  },
  {
    kind: "design",
    title: "Design",
    about: "Devices, contexts, policies and alarms.",
    ending: ".tide",
    content: "",
  },
  {
    kind: "settings",
    title: "Settings",
    about: "The time zone, and where inputs and actions are.",
    ending: ".toml",
    content: "",
  },
] as const;

export function NewFileDialog({ onClose }: { onClose: () => void }) {
  const [chosen, setChosen] = useState<(typeof KINDS)[number]>(KINDS[0]);
  const [typed, setTyped] = useState("");
  const fixed = chosen.kind === "settings";
  const name = fixed ? "tidegate" : typed.trim();
  const path = name.endsWith(chosen.ending) ? name : name + chosen.ending;
  const taken = useFiles(({ files }) => files?.some((file) => file.path === path));
  const create = useRefusal(async () => {
    await createFile(path, chosen.content);
    go(["build", path]);
    onClose();
  });
  const footer = (
    <>
      <Button onClick={onClose}>Cancel</Button>
      <Button look="primary" type="submit" form="new-file" disabled={!name || taken}>
        Create
      </Button>
    </>
  );
  return (
    <Dialog title="New file" footer={footer} onClose={onClose}>
      <form
        id="new-file"
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          create.run();
        }}
      >
        <div className="choices">
          {KINDS.map((each) => {
            const Icon = FILE_ICONS[each.kind];
            return (
              <button
                key={each.kind}
                type="button"
                aria-pressed={each === chosen}
                onClick={() => setChosen(each)}
              >
                <strong className="row">
                  <Icon />
                  {each.title}
                </strong>
                <span className="muted small">{each.about}</span>
              </button>
            );
          })}
        </div>
        <Field label="Name">
          <span className="row">
            <input
              className="grow"
              data-autofocus
              value={fixed ? name : typed}
              disabled={fixed}
              placeholder="fridges"
              onChange={(event) => setTyped(event.target.value)}
            />
            <span className="mono muted">{chosen.ending}</span>
          </span>
        </Field>
        {taken && <p className="muted">There is a file of that name already.</p>}
        <Failure error={create.error} />
      </form>
    </Dialog>
  );
}
