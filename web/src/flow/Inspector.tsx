import { Trash2 } from "lucide-react";
import { useMemo, useState } from "react";
import { WindowPicture } from "../builders/WindowPicture";
import { FormContext } from "../forms/context";
import { Fields } from "../forms/Fields";
import { href } from "../shell/route";
import { IconButton } from "../ui/Button";
import { Field } from "../ui/Field";
import { Mistake } from "../ui/Mistakes";
import { Notice } from "../ui/Notice";
import { Prose } from "../ui/Prose";
import { toast } from "../ui/toasts";
import { soleNode, useEditing } from "./editing";
import { changeNode, remove, rename } from "./edits";
import { iconOf } from "./icons";
import { type FlowNode, type Settings, sameName } from "./model";
import { Overview } from "./Overview";
import { columnsInto, isUnfinished, mistakesOf } from "./report";
import { Wires } from "./Wires";
import { typeOf } from "./wiring";

const NAME = /^[\p{L}\p{N}_]([\p{L}\p{N}_ -]{0,98}[\p{L}\p{N}_])?$/u;

export function Inspector() {
  const editing = useEditing();
  const name = soleNode(editing);
  const node = name && editing.flow.nodes[name];
  return (
    <aside className="inspector" aria-label="Settings">
      {node ? <NodeSettings key={name} name={name} node={node} /> : <Overview />}
    </aside>
  );
}

function NodeSettings({ name, node }: { name: string; node: FlowNode }) {
  const editing = useEditing();
  const { path, flow, report, change } = editing;
  const type = typeOf(editing, name);
  const Icon = iconOf(type);
  const settings = node.settings ?? {};
  const mistakes = useMemo(() => mistakesOf(report, name, type.settings), [report, name, type]);
  const overridden = report.nodes[name]?.overridden?.map(
    (key) => `“${type.settings.properties?.[key]?.title ?? key}”`,
  );
  const setSettings = (changed: Settings, gesture?: string) =>
    change(changeNode(flow, name, { settings: changed }), gesture && `${name} ${gesture}`);
  const columnsOf = (port = type.inputs[0]?.name) =>
    port ? columnsInto(flow, report, name, port) : (report.nodes[name]?.columns ?? []);

  return (
    <>
      <header className="row">
        <span className="node-icon" data-tone={report.nodes[name]?.kind ?? "neutral"}>
          <Icon />
        </span>
        <NameInput name={name} />
        <IconButton
          icon={Trash2}
          label="Remove this node"
          onClick={() => change(remove(flow, [name]))}
        />
      </header>
      <div className="stack">
        <p className="muted small">
          <strong>{type.title}.</strong> <Prose text={type.help} />
        </p>
        {overridden && (
          <Notice>
            <a href={href(["build", "tidegate.toml"])}>tidegate.toml</a> overrides{" "}
            {overridden.join(", ")} of this node.
          </Notice>
        )}
        <FormContext value={{ file: path, settings, setSettings, columnsOf, mistakes, report }}>
          <Fields schema={type.settings} path={[]} value={settings} onChange={setSettings} />
        </FormContext>
        {node.type === "train" && (
          <p>
            A live run does not train. <a href={href(["backtest", "models"])}>Train the models</a>,
            and then deploy.
          </p>
        )}
        <Wires node={name} />
        <Field label="Note">
          <textarea
            rows={2}
            value={node.note ?? ""}
            placeholder="For whoever opens this next"
            onChange={(event) =>
              change(
                changeNode(flow, name, { note: event.target.value || undefined }),
                `${name} note`,
              )
            }
          />
        </Field>
      </div>
      <footer className="stack tight">
        <WindowPicture type={type} settings={settings} />
        {mistakes
          .filter(({ field }) => !field?.length)
          .map((mistake) => (
            <Notice key={mistake.message} tone={isUnfinished(mistake) ? "warn" : "bad"}>
              <Mistake diagnostic={mistake} />
            </Notice>
          ))}
      </footer>
    </>
  );
}

function NameInput({ name }: { name: string }) {
  const { flow, change, select, takenNames } = useEditing();
  const [typed, setTyped] = useState(name);

  function objection(wanted: string) {
    if (wanted in Object.prototype) return `The browser keeps the name \`${wanted}\` for itself.`;
    if (!NAME.test(wanted))
      return "A name has letters, digits and `_`, and may have spaces or `-` inside.";
    if (takenNames().some((each) => each !== name && sameName(each, wanted)))
      return `The project already has something called \`${wanted}\`.`;
  }

  function commit() {
    const wanted = typed.trim();
    if (wanted === name) return;
    const reason = objection(wanted);
    if (reason) {
      setTyped(name);
      return toast(reason, "warn");
    }
    change(rename(flow, new Map([[name, wanted]])));
    select((ids) => ids.map((id) => (id === name ? wanted : id)));
  }

  return (
    <input
      className="node-name grow"
      aria-label="Name"
      value={typed}
      spellCheck={false}
      onChange={(event) => setTyped(event.target.value)}
      onBlur={commit}
      onKeyDown={(event) => event.key === "Enter" && commit()}
    />
  );
}
